package config

import (
	"bytes"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/internal/engine"
)

// ClearText returns the text that the configuration shows to anyone who sees a
// plan. That is all of it but its comments, the defaults of sensitive variables,
// the backend's settings, and the credentials in modules' sources.
func (t *Tree) ClearText() string {
	var text strings.Builder
	for _, m := range t.Modules {
		hidden := m.hiddenRanges()
		for _, file := range m.Files {
			name := file.Body.MissingItemRange().Filename
			source := bytes.Clone(file.Bytes)
			if !strings.HasSuffix(name, ".json") {
				tokens, _ := hclsyntax.LexConfig(file.Bytes, name, hcl.InitialPos)
				for _, token := range tokens {
					if token.Type == hclsyntax.TokenComment {
						clear(token.Range.SliceBytes(source))
					}
				}
			}
			for _, place := range hidden {
				if place.Filename == name {
					clear(place.SliceBytes(source))
				}
			}
			text.Write(source)
			text.WriteByte(0)
		}
	}
	shown := text.String()
	for _, secret := range t.SourceCredentials() {
		shown = strings.ReplaceAll(shown, secret, "")
	}
	return shown
}

// SourceCredentials returns the passwords and tokens in the sources of the modules that are called.
func (t *Tree) SourceCredentials() (secrets []string) {
	for _, m := range t.Modules {
		for _, call := range m.Calls {
			secrets = append(secrets, engine.SecretsInSource(call.Source)...)
		}
	}
	return secrets
}

func (m *Module) hiddenRanges() (hidden []hcl.Range) {
	for _, v := range m.Variables {
		if v.Default != nil && (v.Sensitive || v.Ephemeral) {
			hidden = append(hidden, v.Default.Range())
		}
	}
	if m.Backend == nil {
		return hidden
	}
	if native, ok := m.Backend.Body.(*hclsyntax.Body); ok {
		return append(hidden, native.Range())
	}
	attrs, _ := m.Backend.Body.JustAttributes()
	for _, attr := range attrs {
		hidden = append(hidden, attr.Expr.Range())
	}
	return hidden
}
