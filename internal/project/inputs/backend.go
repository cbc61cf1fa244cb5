package inputs

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// BackendConfig is what -backend-config gives.
type BackendConfig struct {
	Files Files
	// Cleared is an empty -backend-config, which drops what earlier ones gave.
	Cleared bool
	values  values
}

// ReadBackendConfig reads NAME=VALUE pairs and files.
func ReadBackendConfig(bounds files.Bounds, dir string, entries arguments.BackendConfig) (c BackendConfig, problems diags.Diagnostics) {
	c.values = values{}
	if len(entries) == 1 && entries[0] == "" {
		c.Cleared = true
		return c, nil
	}
	for _, entry := range entries {
		name, text, isPair := strings.Cut(entry, "=")
		if isPair && hclsyntax.ValidIdentifier(name) {
			c.values[name] = backendValue(name, text)
			// OpenTofu would read the strings of a JSON file as templates.
			c.Files = c.Files.withExpression(name, expression(c.values[name]))
			continue
		}
		file, found, more := readFile(bounds, dir, entry, "backend file")
		c.Files = append(c.Files, file)
		for name, s := range found {
			c.values[name] = s.value
			if s.mistakes != nil {
				c.values[name] = jsontree.Marshal(engine.UnknownSetting)
			}
		}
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
	trimmed := strings.TrimSpace(text)
	if (strings.HasPrefix(trimmed, "[") || strings.HasPrefix(trimmed, "{")) && (name == "headers" || !engine.IsCredential(name)) {
		if value, mistakes := evaluateText(name, text); !mistakes.HasErrors() {
			return value
		}
	}
	return jsontree.Marshal(text)
}

// Settings returns the given values as a JSON object. One that only the engine can evaluate is [engine.UnknownSetting].
func (c BackendConfig) Settings() []byte { return jsontree.Marshal(c.values) }

// BackendFiles returns files that give init these settings.
func BackendFiles(settings map[string]any) (files Files) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		files = files.withExpression(name, expression(jsontree.Marshal(settings[name])))
	}
	return files
}

// SameSetting reports whether two values of a backend's setting are equal, once the backend's schema has given them its type.
func SameSetting(a, b any) bool {
	normal := func(value any) (object map[string]any) {
		_ = jsontree.Decode(jsontree.Marshal(map[string]any{"": value}), &object) // a copy
		jsontree.Prune(object)
		asText(object)
		return object
	}
	return reflect.DeepEqual(normal(a), normal(b))
}

// asText turns each scalar into text, since the backend's schema gives a recorded value its type.
func asText(node any) any {
	switch node := node.(type) {
	case nil:
	case []any:
		for i, v := range node {
			node[i] = asText(v)
		}
	case map[string]any:
		for k, v := range node {
			node[k] = asText(v)
		}
	default:
		return fmt.Sprint(node)
	}
	return node
}
