package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/suggest"
)

var variantName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func parse(text []byte) (m Manifest, err error) {
	var header struct{ Version int }
	if err := json.Unmarshal(text, &header); err != nil {
		return m, withLine(text, err)
	}
	if header.Version != 1 {
		return m, errors.New(`this tfrun reads files with "version": 1`)
	}
	if err := json.Unmarshal(text, &m); err != nil {
		return m, withLine(text, err)
	}
	if err := cmp.Or(checkMembers(jsontree.Tree(text), reflect.TypeFor[Manifest](), ""), m.check(false)); err != nil {
		return m, err
	}
	for _, pattern := range m.Ignore {
		if !doublestar.ValidatePattern(pattern) || pattern == "" || strings.HasPrefix(pattern, "/") || strings.HasPrefix(pattern, "../") {
			return m, fmt.Errorf(`%q in "ignore" is no pattern of paths in the manifest's folder`, pattern)
		}
	}
	if m.Defaults != nil {
		return m, m.Defaults.check(true)
	}
	return m, nil
}

// withLine puts an error of encoding/json in the manifest's own terms.
func withLine(text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", line(syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := cmp.Or(strings.NewReplacer("Layer.", "", "Settings.", "").Replace(mismatch.Field), "the manifest")
		return fmt.Errorf("line %d: %s cannot be a JSON %s", line(mismatch.Offset), field, mismatch.Value)
	}
	return errors.New(strings.TrimPrefix(err.Error(), "json: "))
}

// membersOf gives the types of a struct's members, by their names in JSON.
func membersOf(kind reflect.Type) map[string]reflect.Type {
	members := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(kind) {
		if !field.Anonymous {
			members[field.Tag.Get("json")] = field.Type
		}
	}
	return members
}

// checkMembers refuses a member that the type lacks. The decoder could too, but would not say where it is.
func checkMembers(tree any, kind reflect.Type, path string) error {
	if kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	object, _ := tree.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		var inner reflect.Type
		switch kind.Kind() {
		case reflect.Map:
			inner = kind.Elem()
		case reflect.Struct:
			members := membersOf(kind)
			if inner = members[strings.ToLower(name)]; inner == nil {
				return fmt.Errorf("there is no member %q%s", path+name, DidYouMean(name, slices.Collect(maps.Keys(members))))
			}
		default: // a value of the user's own
			return nil
		}
		if err := checkMembers(object[name], inner, path+name+"."); err != nil {
			return err
		}
	}
	return nil
}

// DidYouMean ends a sentence about a wrong name with the nearest right one, if any is near.
func DidYouMean(name string, names []string) string {
	if meant := suggest.Nearest(name, names); meant != "" {
		return fmt.Sprintf(", but there is %q", meant)
	}
	return ""
}

func (l Layer) check(isDefaults bool) error {
	switch {
	case l.Variants != nil && len(l.Variants) == 0:
		return errors.New(`"variants" is empty`)
	case l.VariantsFrom != "" && l.VariantsFrom != FromWorkspaces && l.VariantsFrom != FromManifests:
		return fmt.Errorf(`"variants_from" can only be %q or %q`, FromWorkspaces, FromManifests)
	}
	err := l.Settings.check(isDefaults)
	for _, name := range slices.Sorted(maps.Keys(l.Variants)) {
		err = cmp.Or(err, checkVariantName(name), l.Variants[name].check(isDefaults))
	}
	return err
}

func checkVariantName(name string) error {
	if !variantName.MatchString(name) {
		return fmt.Errorf(`the variant %q needs a name of letters, digits, ".", "_" and "-"`, name)
	}
	return nil
}

func (s Settings) check(isDefaults bool) error {
	if isDefaults && (s.State != "" || s.Placeholders != nil) {
		return errors.New(`"state" and "placeholders" are each root's own, and cannot be among the "defaults"`)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		switch {
		case name == "" || strings.Contains(name, "=") || strings.Contains(name+s.Env[name], "\x00"):
			return fmt.Errorf(`%q in "env" cannot be a variable of the environment`, name)
		case name == engine.EnvWorkspace || name == engine.EnvDataDir || engine.IsCLIArgs(name) || strings.HasPrefix(name, "TFRUN_"):
			return fmt.Errorf(`"env" cannot set %s, which says how tfrun runs the root. Use the manifest's other members`, name)
		}
	}
	return nil
}
