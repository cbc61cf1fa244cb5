package moves

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// unknown stands in a tree for a value that is not known until apply.
type unknown struct{}

// object is one side of a change: what the state has, or what the configuration wants.
type object struct {
	address state.Address
	change  *change
	tree    map[string]any
	// exact is set for the engine's own resources, which store what they are given. Other providers may store "" for
	// null, reformat JSON, and reorder the blocks of a set.
	exact bool
	// facts number what is known of the tree, such as "its name is x", in order. A wanted object fits a stored one that has all of its facts.
	facts []int32
}

func storedObject(c *change, addr state.Address, rules []ignoreRule) *object {
	return newObject(c, addr, c.values.Before, nil, rules)
}

func wantedObject(c *change, rules []ignoreRule) *object {
	return newObject(c, c.address, c.values.After, c.values.AfterUnknown, rules)
}

func (o *object) block() string { return planjson.BlockOf(o.address) }

func (o *object) clone() *object {
	other := *o
	other.facts = nil
	return &other
}

// vacancy is what the configuration wants at an address, whichever object is there. An update keeps what the provider
// computed for the present one, such as its ID, and that must not keep another from fitting.
func (s *snapshot) vacancy(c *change, rules []ignoreRule) *object {
	o := wantedObject(c, rules)
	if c.action == plans.Update {
		present := storedObject(c, c.address, rules)
		arguments := s.configured[planjson.BlockOf(c.address)]
		for name, value := range o.tree {
			if value != nil && arguments[name] == nil && reflect.DeepEqual(value, present.tree[name]) {
				o.tree[name] = unknown{}
			}
		}
	}
	return o
}

func newObject(c *change, addr state.Address, value, unknowns json.RawMessage, rules []ignoreRule) *object {
	o := &object{address: addr, change: c, exact: c.provider == config.BuiltInProvider}
	o.tree, _ = o.normalize(jsontree.Tree(value), jsontree.Tree(unknowns), ignoredPaths(rules, addr.Type)).(map[string]any)
	return o
}

// normalize marks what is unknown, drops what is ignored, and evens out what providers store in more than one way.
func (o *object) normalize(value, unknowns any, ignored [][]string) any {
	if unknowns == true {
		return unknown{}
	}
	switch node := value.(type) {
	case map[string]any:
		marks, _ := unknowns.(map[string]any)
		for key, mark := range marks {
			if mark == true {
				node[key] = nil
			}
		}
		for key, child := range node {
			if below, drop := descend(ignored, key); drop {
				delete(node, key)
			} else {
				node[key] = o.normalize(child, marks[key], below)
			}
		}
		if len(node) == 0 && (!o.exact || len(ignored) > 0) {
			return nil
		}
	case []any:
		marks, _ := unknowns.([]any)
		marks = append(marks, make([]any, max(0, len(node)-len(marks)))...)
		for i := range node {
			node[i] = o.normalize(node[i], marks[i], ignored)
		}
		if len(node) == 0 && !o.exact {
			return nil
		}
	default:
		if o.exact {
			break
		}
		if value == "" || value == false || value == json.Number("0") {
			return nil
		}
		if s, _ := value.(string); strings.HasPrefix(s, "{") || strings.HasPrefix(s, "[") {
			if tree := jsontree.Tree([]byte(s)); tree != nil {
				return encode(tree)
			}
		}
	}
	return value
}

// descend returns the ignored paths below key, or that key itself is ignored.
func descend(ignored [][]string, key string) (below [][]string, drop bool) {
	for _, path := range ignored {
		if path[0] == key {
			if len(path) == 1 {
				return nil, true
			}
			below = append(below, path[1:])
		}
	}
	return below, false
}

func encode(tree any) string {
	switch leaf := tree.(type) {
	case nil:
		return "null"
	case string:
		return `"` + leaf
	case json.Number:
		return string(leaf)
	}
	return string(jsontree.Marshal(tree))
}

func hasUnknown(tree any) bool {
	return jsontree.AnyLeaf(tree, func(leaf any) bool { return leaf == unknown{} })
}

// holdsBlocks reports whether node is a list with an object in it.
func holdsBlocks(node any) bool {
	list, _ := node.([]any)
	return slices.ContainsFunc(list, func(element any) bool {
		_, isObject := element.(map[string]any)
		return isObject
	})
}

// emitFacts says what is known of a tree. An element's index is left out where the list may be a set whose order
// can differ: one with an unknown part, or a provider's blocks.
func (o *object) emitFacts(tree any, path string, wanted bool, emit func(string)) {
	switch node := tree.(type) {
	case unknown:
	case map[string]any:
		keys := slices.Sorted(maps.Keys(node))
		emit(path + "{" + strings.Join(keys, "\x00"))
		for _, key := range keys {
			o.emitFacts(node[key], path+"."+strconv.Itoa(len(key))+":"+key, wanted, emit)
		}
	case []any:
		if !hasUnknown(node) && (o.exact || !holdsBlocks(node)) {
			emit(path + "=" + encode(node))
			if wanted {
				return
			}
		}
		emit(path + "#" + strconv.Itoa(len(node)))
		for _, element := range node {
			if block, ok := element.(map[string]any); ok && !hasUnknown(block) {
				// This keeps the values of one block together.
				emit(path + "[]=" + encode(withoutInnerBlocks(block)))
			}
			o.emitFacts(element, path+"[]", wanted, emit)
		}
	default:
		emit(path + "=" + encode(node))
	}
}

// withoutInnerBlocks returns the attributes of a nested block.
func withoutInnerBlocks(block map[string]any) map[string]any {
	flat := maps.Clone(block)
	maps.DeleteFunc(flat, func(_ string, v any) bool { return holdsBlocks(v) })
	return flat
}

// factTable numbers facts.
type factTable map[string]int32

func (t factTable) fill(o *object, wanted bool) {
	o.facts = o.facts[:0]
	// The type starts every path, so objects of two types share no fact.
	o.emitFacts(o.tree, o.address.Type, wanted, func(fact string) {
		id, ok := t[fact]
		if !ok {
			id = int32(len(t)) //nolint:gosec // Memory ends long before 2^31 facts.
			t[fact] = id
		}
		o.facts = append(o.facts, id)
	})
	slices.Sort(o.facts)
	o.facts = slices.Compact(o.facts)
}

func (o *object) fits(stored *object) bool {
	rest := stored.facts
	for _, fact := range o.facts {
		i, ok := slices.BinarySearch(rest, fact)
		if !ok {
			return false
		}
		rest = rest[i+1:]
	}
	return true
}
