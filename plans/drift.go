package plans

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/state"
)

// The engine reports as drift whatever a refresh finds different from the state. Much of that is nobody's change: the
// state of a route table is saved before the configuration's own aws_route adds a route to it. This file tells those
// differences from changes made outside. It knows no provider, and goes by the values alone.

// driftJudge holds what a plan says about the objects as they are now.
type driftJudge struct {
	arguments map[string]planjson.Arguments
	// planned holds the changes by address. A refresh-only plan has none.
	planned map[string]planjson.Change
	// byIdentifier finds the objects that have an ID, an ARN or a name, and byValue those that hold any text.
	byIdentifier, byValue map[string][]*liveObject
}

// liveObject is a managed object after the refresh.
type liveObject struct {
	address     string
	identifiers []string
	// values holds its strings and numbers, as text.
	values map[string]bool
}

// markExpectedDrift fills the Expected of each change of drift.
func markExpectedDrift(drift []Change, in *planjson.Document, others []*state.State) {
	if !slices.ContainsFunc(drift, func(c Change) bool { return c.Action == Update }) {
		return
	}
	j := driftJudge{in.Configuration.Root.Blocks(), map[string]planjson.Change{}, map[string][]*liveObject{}, map[string][]*liveObject{}}
	for _, r := range in.ResourceChanges {
		if r.Deposed == "" {
			j.planned[r.Address] = r.Change
		}
	}
	objects := map[string]*liveObject{}
	for address, attributes := range in.Objects() {
		objects[address] = j.index(address, attributes)
	}
	for _, other := range others {
		for _, instance := range other.Instances() {
			if instance.Address.Mode == state.Managed {
				j.index("", jsontree.Marshal(instance.Attributes.Reveal()))
			}
		}
	}
	for i, c := range drift {
		if o := objects[c.Address]; o != nil && c.Action == Update && c.Deposed == "" {
			drift[i].Expected = j.expectedAttributes(c, o)
		}
	}
}

func (j *driftJudge) index(address string, text json.RawMessage) *liveObject {
	attributes, _ := jsontree.Tree(string(text)).(map[string]any)
	o := &liveObject{address: address, values: map[string]bool{}}
	for _, name := range []string{"id", "arn", "self_link", "name"} {
		if id, _ := attributes[name].(string); id != "" {
			o.identifiers = append(o.identifiers, id)
			j.byIdentifier[id] = append(j.byIdentifier[id], o)
		}
	}
	for _, value := range shortLeaves(canonical(attributes)) {
		if !o.values[value] {
			o.values[value] = true
			j.byValue[value] = append(j.byValue[value], o)
		}
	}
	return o
}

// shortLeaves gives a digest in place of each text that is too long to be an identifier.
func shortLeaves(tree any) []string {
	leaves := jsontree.Leaves(tree)
	for i, leaf := range leaves {
		if len(leaf) > 2048 {
			leaves[i] = fmt.Sprintf("%x", sha256.Sum256([]byte(leaf)))
		}
	}
	return leaves
}

// expectedAttributes lists the attributes in which the object differs from the state, though nobody changed it outside.
func (j *driftJudge) expectedAttributes(c Change, o *liveObject) (names []string) {
	address, _ := state.ParseAddress(c.Address)
	arguments := j.arguments[planjson.BlockOf(address)]
	before, _ := jsontree.Tree(c.Before.raw()).(map[string]any)
	after, _ := jsontree.Tree(c.After.raw()).(map[string]any)
	change, isPlanned := j.planned[c.Address]
	planned, _ := jsontree.Tree(string(change.After)).(map[string]any)
	judge := attributeJudge{driftJudge: j, subject: o, isPlanned: isPlanned}
	judge.dependants = sync.OnceValue(judge.findDependants)
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if reflect.DeepEqual(before[name], after[name]) {
			continue
		}
		// What the plan changes again is a configured value, even one from a dynamic block or a default.
		wanted, isKnown := planned[name]
		isReverted := isKnown && !isSame(wanted, after[name])
		var expression struct {
			Constant any `json:"constant_value"`
		}
		_ = json.Unmarshal(arguments[name], &expression) // Nested blocks are a list, and have no constant.
		judge.isConstant = expression.Constant != nil
		judge.isConfigured = arguments[name] != nil && !slices.Contains([]string{`{}`, `{"constant_value":null}`}, string(jsontree.Marshal(arguments[name])))
		if isSame(before[name], after[name]) || !isReverted && judge.isExpected(before[name], after[name]) {
			names = append(names, name)
		}
	}
	return names
}

// attributeJudge judges one attribute that the plan leaves as it is now.
type attributeJudge struct {
	*driftJudge
	subject *liveObject
	// isPlanned says that the plan would have put a configured value back, had it not been under ignore_changes.
	isPlanned bool
	// isConfigured says that the resource block sets the attribute, and isConstant that it does so with a literal.
	isConfigured, isConstant bool
	// dependants gives the values of each other object that refers to the subject.
	dependants func() []map[string]bool
}

// findDependants adds to each dependant's values those of the objects that it refers to: a volume's attachment adds the volume.
func (j attributeJudge) findDependants() (dependants []map[string]bool) {
	seen := map[*liveObject]bool{j.subject: true}
	for _, id := range j.subject.identifiers {
		for _, other := range j.byValue[id] {
			if seen[other] {
				continue
			}
			seen[other] = true
			values := maps.Clone(other.values)
			for value := range other.values {
				for _, referred := range j.byIdentifier[value] {
					if referred != j.subject && referred.identifiers[0] == value && !referred.values[id] {
						maps.Copy(values, referred.values)
					}
				}
			}
			dependants = append(dependants, values)
		}
	}
	return dependants
}

func (j attributeJudge) isExpected(before, after any) bool {
	if isSame(before, after) {
		return true
	}
	switch before := before.(type) {
	case nil:
		return !j.isConstant // The provider has filled it in late.
	case map[string]any:
		now, _ := after.(map[string]any)
		return j.isExpectedObject(before, now)
	case []any:
		now, _ := after.([]any)
		return j.isExpectedList(before, now)
	case string:
		if before == "" {
			return !j.isConstant
		}
		return !j.isConfigured && (jsontree.IsEmpty(canonical(after)) && j.isPlanned || j.isOwn(after))
	}
	// A flag or a count, such as that of a policy's attachments, shows no cause.
	return !j.isConfigured && len(j.dependants()) > 0
}

func (j attributeJudge) isExpectedObject(before, after map[string]any) bool {
	for key, old := range before {
		if !j.isExpected(old, after[key]) {
			return false
		}
	}
	for key, value := range after {
		if _, existed := before[key]; !existed && !j.isOwn([]any{key, value}) {
			return false
		}
	}
	return true
}

// isExpectedList takes the list for a set. Each element that is new must come from the configuration's own objects.
// One that has gone is its owner's matter, unless the resource block itself sets the list. Only a planned
// change shows that it does so by a dynamic block, so in a refresh-only plan any loss counts.
func (j attributeJudge) isExpectedList(before, after []any) bool {
	added := slices.Clone(after)
	gone := slices.DeleteFunc(slices.Clone(before), func(old any) bool {
		return takeOut(&added, func(element any) bool { return isSame(old, element) })
	})
	if len(gone) == 0 && len(added) == 0 {
		return !j.isConfigured || holdsObjects(before) // Only the order differs.
	}
	gone = slices.DeleteFunc(gone, func(old any) bool {
		_, isBlock := old.(map[string]any)
		return isBlock && takeOut(&added, func(element any) bool { return j.isExpected(old, element) })
	})
	if len(gone) > 0 && (j.isConfigured || !j.isPlanned) {
		return false
	}
	return !slices.ContainsFunc(added, func(element any) bool { return !j.isOwn(element) && !j.isSibling(element) })
}

// takeOut removes the first element that passes the test, and reports whether there was one.
func takeOut(list *[]any, test func(any) bool) bool {
	i := slices.IndexFunc(*list, test)
	if i >= 0 {
		*list = slices.Delete(*list, i, i+1)
	}
	return i >= 0
}

func holdsObjects(list []any) bool {
	return slices.ContainsFunc(list, func(element any) bool { return reflect.ValueOf(element).Kind() == reflect.Map })
}

// isOwn reports whether a value's strings and numbers all stand in one object that refers to the subject. A cloud may
// merge several such objects into one block, as AWS does the ranges of rules for one port, so the members of a
// block's lists are looked up one at a time.
func (j attributeJudge) isOwn(value any) bool {
	value = canonical(value)
	var members []any
	if block, ok := value.(map[string]any); ok {
		maps.DeleteFunc(block, func(_ string, part any) bool {
			list, isList := part.([]any)
			members = append(members, list...)
			return isList
		})
	}
	if members == nil {
		members = []any{nil}
	}
	return !slices.ContainsFunc(members, func(member any) bool {
		leaves := shortLeaves([]any{value, member})
		return !slices.ContainsFunc(j.dependants(), func(values map[string]bool) bool {
			return !slices.ContainsFunc(leaves, func(leaf string) bool { return !values[leaf] })
		})
	})
}

// isSibling reports whether an element is the ID of an own object that has a parent in common with the subject, as
// a new subnet has with the default network ACL that it joins by itself.
func (j attributeJudge) isSibling(element any) bool {
	id, _ := element.(string)
	return !j.isConfigured && slices.ContainsFunc(j.byIdentifier[id], func(sibling *liveObject) bool {
		for value := range sibling.values {
			if value != id && j.subject.values[value] && slices.ContainsFunc(j.byIdentifier[value], func(parent *liveObject) bool { return parent.identifiers[0] == value }) {
				return true
			}
		}
		return false
	})
}

// isSame reports whether two values differ at most in how a provider spells them.
func isSame(a, b any) bool { return reflect.DeepEqual(canonical(a), canonical(b)) }

// canonical returns a copy in which every empty or zero value is left out, and JSON text is in one spelling.
func canonical(node any) any {
	switch node := node.(type) {
	case map[string]any:
		object := map[string]any{}
		for key, member := range node {
			if member := canonical(member); member != nil {
				object[key] = member
			}
		}
		if len(object) > 0 {
			return object
		}
	case []any:
		list := make([]any, len(node))
		for i, element := range node {
			list[i] = element
			if _, isBlock := element.(map[string]any); isBlock {
				list[i] = canonical(element)
			}
		}
		if jsontree.AnyLeaf(list, func(leaf any) bool { return leaf != nil }) {
			return list
		}
	case string:
		if strings.HasPrefix(node, "{") && json.Valid([]byte(node)) {
			return string(jsontree.Marshal(jsontree.Tree(node)))
		}
		if node != "" {
			return node
		}
	default:
		if node != false && node != json.Number("0") {
			return node
		}
	}
	return nil
}
