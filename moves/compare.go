package moves

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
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

// compare says what keeps a stored object from being the wanted one.
func (s *snapshot) compare(stored, wanted *object) Candidate {
	c := Candidate{Address: wanted.address, Differs: []string{}, Unknown: []string{}}
	s.walkDifferences(stored, wanted, func(path state.Path, _ any, differs bool) {
		if differs {
			c.Differs = append(c.Differs, path.String())
		} else {
			c.Unknown = append(c.Unknown, path.String())
		}
	})
	return c
}

// walkDifferences visits each wanted value that differs from the stored one, or else is not known yet. An attribute that
// is unknown as a whole, and that the configuration does not set, is the provider's to compute, and is no difference.
func (s *snapshot) walkDifferences(stored, wanted *object, visit func(path state.Path, want any, differs bool)) {
	arguments := s.configured[wanted.block()]
	before, _ := jsontree.Tree(stored.change.values.BeforeSensitive).(map[string]any)
	after, _ := jsontree.Tree(wanted.change.values.AfterSensitive).(map[string]any)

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
				here := append(slices.Clip(path), state.StringKey(key))
				switch {
				case len(path) == 0 && wantMap[key] == (unknown{}) && arguments[key] == nil:
				case inHave != inWant:
					visit(here, wantMap[key], true)
				default:
					walk(haveMap[key], wantMap[key], here, len(path) == 0 && (jsontree.AnyTrue(before[key]) || jsontree.AnyTrue(after[key])))
				}
			}
			return
		}
		if reflect.DeepEqual(have, want) {
			return
		}
		facts := map[string]bool{}
		differs := false
		stored.emitFacts(have, "", false, func(fact string) { facts[fact] = true })
		wanted.emitFacts(want, "", true, func(fact string) { differs = differs || !facts[fact] })
		if differs || hasUnknown(want) {
			visit(path, want, differs)
		}
	}
	walk(stored.tree, wanted.tree, nil, false)
}

// identifiers holds the strings by which configurations refer to objects.
type identifiers map[string]bool

var identifyingAttributes = []string{"id", "arn", "self_link", "output"}

func (ids identifiers) add(c *change) {
	attributes, _ := jsontree.Tree(c.values.Before).(map[string]any)
	// Only an output that is one string counts: the parts of an object, such as an image's name, are widely shared.
	for _, name := range identifyingAttributes {
		if s, _ := attributes[name].(string); s != "" {
			ids[s] = true
		}
	}
}

// references returns the attributes that the wanted object leaves unknown, and in which the stored one names another
// of the objects.
func (ids identifiers) references(stored, wanted *object) (names []string) {
	for name, want := range wanted.tree {
		if slices.Contains(identifyingAttributes, name) || !hasUnknown(want) {
			continue
		}
		if anyString(stored.tree[name], func(s string) bool { return ids[s] && s != stored.tree["id"] }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// namesObject reports whether an expression of the configuration refers to a resource or a module itself.
func namesObject(expression json.RawMessage) bool {
	node, _ := jsontree.Tree(expression).(map[string]any)
	return anyString(node["references"], func(reference string) bool {
		root, _, _ := strings.Cut(reference, ".")
		return !slices.Contains([]string{"var", "local", "each", "count", "path", "terraform", "tofu"}, root)
	})
}

func anyString(tree any, test func(string) bool) bool {
	return jsontree.AnyLeaf(tree, func(leaf any) bool {
		s, ok := leaf.(string)
		return ok && test(s)
	})
}
