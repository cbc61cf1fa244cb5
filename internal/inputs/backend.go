package inputs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/redact"
	"github.com/tfrun-sdk/tfrun/internal/textfile"
)

// BackendConfig is what -backend-config gives.
type BackendConfig struct {
	Files  Files
	values values
}

var credentialName = regexp.MustCompile(`password|secret|token$|credentials$|conn_str|(access|encryption|private|customer|client)_key(_pem)?$`)

// ReadBackendConfig reads NAME=VALUE pairs and files.
func ReadBackendConfig(dir string, entries arguments.BackendConfig) (c BackendConfig, problems diags.Diagnostics) {
	c.values = values{}
	for _, entry := range entries {
		name, text, isPair := strings.Cut(entry, "=")
		if isPair && hclsyntax.ValidIdentifier(name) {
			c.values[name] = backendValue(name, text)
			c.Files = append(c.Files, File{text: jsontree.Marshal(map[string]json.RawMessage{name: c.values[name]}), isJSON: true})
			continue
		}
		file, found, more := readFile(dir, entry, "backend file")
		c.Files = append(c.Files, file)
		maps.Copy(c.values, found)
		// A backend file may have blocks, which only the backend's schema can judge.
		for _, d := range more {
			if !strings.HasPrefix(d.Summary, "Unexpected ") || !strings.HasSuffix(d.Summary, " block") {
				problems.Add(d)
			}
		}
	}
	return c, problems
}

// backendValue reads text as an expression when it is a list or an object, as
// the engine does for a setting of such a type. Credentials are always strings,
// though they may hold JSON.
func backendValue(name, text string) []byte {
	if trimmed := strings.TrimSpace(text); (strings.HasPrefix(trimmed, "[") || strings.HasPrefix(trimmed, "{")) &&
		!credentialName.MatchString(name) && textfile.CheckHCL([]byte(text)) == nil {
		if expr, mistakes := hclsyntax.ParseExpression([]byte(text), name, hcl.InitialPos); !mistakes.HasErrors() {
			if value, mistakes := evaluate(expr); !mistakes.HasErrors() {
				return value
			}
		}
	}
	return jsontree.Marshal(text)
}

// Settings returns the given values as a JSON object.
func (c BackendConfig) Settings() []byte {
	settings := map[string]json.RawMessage{}
	for name, value := range c.values {
		settings[name] = value
	}
	return jsontree.Marshal(settings)
}

// Match reports whether every given value is the one that init recorded.
func (c BackendConfig) Match(recorded map[string]any) bool {
	for name, value := range c.values {
		if given, _ := jsontree.Parse(value); !bytes.Equal(jsontree.Marshal(loosely(given)), jsontree.Marshal(loosely(recorded[name]))) {
			return false
		}
	}
	return true
}

// loosely drops what the backend's schema adds to a value: types, and nulls for
// the attributes that were left out.
func loosely(node any) any {
	switch node := node.(type) {
	case nil:
		return nil
	case []any:
		list := make([]any, len(node))
		for i, v := range node {
			list[i] = loosely(v)
		}
		return list
	case map[string]any:
		object := map[string]any{}
		for k, v := range node {
			if v != nil {
				object[k] = loosely(v)
			}
		}
		return object
	}
	return fmt.Sprint(node)
}

// AddCredentials adds to secrets the backend settings, a JSON object, that are
// credentials by their name, and the password of any URL.
func AddCredentials(secrets *redact.Set, settings []byte) {
	var all map[string]any
	_ = json.Unmarshal(settings, &all) // anything else has no credentials
	for name, value := range all {
		text, _ := value.(string)
		if credentialName.MatchString(name) {
			secrets.Add(text)
		}
		if address, err := url.Parse(text); err == nil {
			password, _ := address.User.Password()
			secrets.Add(password)
		}
	}
}

// BackendChanged is the refusal of a changed backend, with both ways forward.
func BackendChanged(what string) diags.Diagnostic {
	return diags.Diagnostic{
		Severity: diags.SeverityError,
		Summary:  "The backend has changed",
		Detail: what + " Nothing was moved. Choose one:\n" +
			"  - `tfrun init -migrate-state` copies the state to the new backend. Where nobody can confirm that, add -force-copy, which overwrites any state there.\n" +
			"  - `tfrun init -reconfigure` uses the new backend as it is, and leaves the state behind.",
		Cause: &diags.BackendChangedError{},
	}
}
