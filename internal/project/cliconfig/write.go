package cliconfig

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Text returns a file that says what the configuration does.
func (c Config) Text() []byte {
	var text bytes.Buffer
	// A "${" would begin a nested expression.
	literal := func(value any) []byte {
		return bytes.ReplaceAll(jsontree.Marshal(value), []byte("$"), []byte(`\u0024`))
	}
	setting := func(name string, value any) {
		if written := literal(value); !slices.Contains([]string{`""`, "null", "[]"}, string(written)) {
			fmt.Fprintf(&text, "%s = %s\n", literal(name), written)
		}
	}
	setting("plugin_cache_dir", c.PluginCacheDir)
	for _, host := range slices.Sorted(maps.Keys(c.Tokens)) {
		fmt.Fprintf(&text, "credentials %s {\ntoken = %s\n}\n", literal(host), literal(c.Tokens[host]))
	}
	for _, host := range slices.Sorted(maps.Keys(c.Services)) {
		fmt.Fprintf(&text, "host %s {\nservices = {\n", literal(host))
		for _, name := range slices.Sorted(maps.Keys(c.Services[host])) {
			if address, isText := c.Services[host][name].(string); isText { // the others are for logging in
				setting(name, address)
			}
		}
		text.WriteString("}\n}\n")
	}
	text.WriteString("provider_installation {\n")
	if len(c.DevOverrides) > 0 {
		text.WriteString("dev_overrides {\n")
		for _, source := range slices.Sorted(maps.Keys(c.DevOverrides)) {
			setting(source, c.DevOverrides[source])
		}
		text.WriteString("}\n")
	}
	for _, m := range c.Methods {
		text.WriteString(m.Kind + " {\n")
		setting("path", m.Path)
		setting("url", m.URL)
		setting("repository_template", m.Template)
		setting("include", m.Include)
		setting("exclude", m.Exclude)
		text.WriteString("}\n")
	}
	text.WriteString("}\n")
	return text.Bytes()
}
