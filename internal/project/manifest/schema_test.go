package manifest

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestThePublishedSchemaAgreesWithTheParser(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(testenv.Root(), "docs", "tfrun.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	example, _ := os.ReadFile(filepath.Join(testenv.Root(), "testdata", "cases", "environments", "tfrun.json"))
	texts := [][]byte{example}
	// Every member, and one that there is not, is tried in every place with each kind of value.
	names := slices.Concat(slices.Collect(maps.Keys(membersOf(reflect.TypeFor[Manifest]()))), []string{"after", "other"})
	values := []any{"workspaces", []string{"a"}, map[string]string{"A": "b"}, map[string]any{"a": map[string]any{}}, true}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "version" }) {
		for _, value := range values {
			member := map[string]any{name: value}
			inVariant := map[string]any{"variants": map[string]any{"a": member}}
			for _, top := range []map[string]any{member, inVariant, {"defaults": member}, {"defaults": inVariant}} {
				top = maps.Clone(top)
				top["version"] = 1
				texts = append(texts, jsontree.Marshal(top))
			}
		}
	}
	for _, text := range texts {
		value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if _, err := parse(text); (err == nil) != (schema.Validate(value) == nil) {
			t.Errorf("%s: the parser says %v, and the schema %v", text, err, schema.Validate(value))
		}
	}
}
