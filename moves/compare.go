package moves

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/state"
)

// Candidate is an address that an object may belong at. Attributes are named by path, never by value.
type Candidate struct {
	Address state.Address `json:"address"`
	// Differs lists the attributes whose values differ.
	Differs []string `json:"differs"`
	// Unknown lists the arguments that cannot be compared, since they are not known until apply.
	Unknown []string `json:"unknown"`
}

// compare says what keeps a stored object from being the wanted one. An attribute that is unknown as a whole, and that
// the configuration does not set, is the provider's to compute, and is no difference.
func (s *snapshot) compare(stored, wanted *object) Candidate {
	c := Candidate{Address: wanted.address, Differs: []string{}, Unknown: []string{}}
	arguments := s.configured[blockOf(wanted.address)]
	before, _ := decode(stored.change.values.BeforeSensitive).(map[string]any)
	after, _ := decode(wanted.change.values.AfterSensitive).(map[string]any)

	var walk func(have, want any, path state.Path, secret bool)
	walk = func(have, want any, path state.Path, secret bool) {
		haveMap, haveOK := have.(map[string]any)
		wantMap, wantOK := want.(map[string]any)
		// The keys of a sensitive map are as secret as its values.
		if len(path) == 0 || haveOK && wantOK && !secret {
			keys := slices.AppendSeq(slices.Collect(maps.Keys(haveMap)), maps.Keys(wantMap))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				_, inHave := haveMap[key]
				_, inWant := wantMap[key]
				switch here := append(path, state.StringKey(key)); { //nolint:gocritic // Siblings may share the array.
				case len(path) == 0 && wantMap[key] == (unknown{}) && arguments[key] == nil:
				case inHave != inWant:
					c.Differs = append(c.Differs, here.String())
				default:
					walk(haveMap[key], wantMap[key], here, len(path) == 0 && (isMarked(before[key]) || isMarked(after[key])))
				}
			}
			return
		}
		facts, differs := map[string]bool{}, false
		stored.emitFacts(have, "", false, func(fact string) { facts[fact] = true })
		wanted.emitFacts(want, "", true, func(fact string) { differs = differs || !facts[fact] })
		if differs {
			c.Differs = append(c.Differs, path.String())
		} else if hasUnknown(want) {
			c.Unknown = append(c.Unknown, path.String())
		}
	}
	walk(stored.tree, wanted.tree, nil, false)
	return c
}

func isMarked(marks any) bool {
	switch node := marks.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(node)), isMarked)
	case []any:
		return slices.ContainsFunc(node, isMarked)
	}
	return marks == true
}

// identifiers holds the strings by which configurations refer to objects.
type identifiers map[string]bool

func (ids identifiers) add(c *change) {
	var o struct {
		ID, ARN, Output any
		SelfLink        any `json:"self_link"`
	}
	if json.Unmarshal(c.values.Before, &o) != nil {
		return
	}
	// Only an output that is one string counts: the parts of an object, such as an image's name, are widely shared.
	for _, v := range []any{o.ID, o.ARN, o.SelfLink, o.Output} {
		if s, _ := v.(string); s != "" {
			ids[s] = true
		}
	}
}

// references returns the attributes that the wanted object leaves unknown, and in which the stored one names another
// of the objects.
func (ids identifiers) references(stored, wanted *object) (names []string) {
	for name, want := range wanted.tree {
		found := false
		if name != "output" && name != "arn" && name != "self_link" && hasUnknown(want) {
			eachString(stored.tree[name], func(s string) { found = found || ids[s] && s != stored.tree["id"] })
		}
		if found {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// namesObject reports whether an expression of the configuration refers to a resource or a module itself.
func namesObject(expression json.RawMessage) bool {
	node, _ := decode(expression).(map[string]any)
	found := false
	eachString(node["references"], func(reference string) {
		root, _, _ := strings.Cut(reference, ".")
		found = found || !slices.Contains([]string{"var", "local", "each", "count", "path", "terraform", "tofu"}, root)
	})
	return found
}

func eachString(tree any, visit func(string)) {
	switch node := tree.(type) {
	case map[string]any:
		for _, child := range node {
			eachString(child, visit)
		}
	case []any:
		for _, child := range node {
			eachString(child, visit)
		}
	case string:
		visit(node)
	}
}
