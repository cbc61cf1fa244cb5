package plans

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// EditKind says how one part of a value changes.
type EditKind string

// The kinds of edit.
const (
	// Changed has both values, Added only the new one, and Removed only the old one.
	Changed EditKind = "changed"
	Added   EditKind = "added"
	Removed EditKind = "removed"
	// Rewritten is a long text, of which Lines has what changes.
	Rewritten EditKind = "rewritten"
	// Hidden is a sensitive part that changes. It has no values.
	Hidden EditKind = "hidden"
	// Reordered is a list whose elements change places.
	Reordered EditKind = "reordered"
	// Respelled changes only in its spelling, as JSON in its spaces or null into an empty list or string.
	Respelled EditKind = "respelled"
	// Remarked stays as it is, and becomes sensitive or ceases to be.
	Remarked EditKind = "remarked"
	// Unknown is known only after the apply. It has the old value, unless that is sensitive.
	Unknown EditKind = "unknown"
)

// Edit is the change of one leaf of a value, or of a part that comes or goes whole.
type Edit struct {
	// Path is such as `tags["Cost center"]` or `policy.Statement[17].Effect`. It goes on
	// into JSON and YAML that a string holds. An index is that of the new list, unless the element is removed.
	Path string   `json:"path"`
	Kind EditKind `json:"kind"`
	// Steps is the path for [Value.Get], as far as that string.
	Steps []string `json:"steps"`
	// Before and After are masked JSON. Within them, a part that is not known yet is the string [NotKnown].
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
	// Forces says that this edit forces the replacement.
	Forces bool `json:"forces,omitempty"`
	// Lines each start with "+", "-" or a space. A line of three dots stands for those that are left out.
	Lines []string `json:"lines,omitempty"`
}

// NotKnown stands in an [Edit] for a part of a value that is known only after the apply.
const NotKnown = "(known after apply)"

// Edits lists how the value changes, in the order of the attributes' names. The attributes of a
// new object are each added, and those of one that goes are each removed.
func (c Change) Edits() []Edit {
	if c.edits != nil {
		return slices.Clone(c.edits)
	}
	return c.findEdits(func(text string) string { return text })
}

// MaskEdits returns the change with mask applied to the texts of its edits, also where JSON or YAML has spelled
// them otherwise. Call it before [Value.Conceal], after which a text that holds a secret is hidden whole.
func (c Change) MaskEdits(mask func(text string) string) Change {
	hasSecret := false
	edits := c.findEdits(func(text string) string {
		masked := mask(text)
		hasSecret = hasSecret || masked != text
		return masked
	})
	if hasSecret || c.isSensitive() {
		c.edits = edits
	}
	return c
}

func (c Change) isSensitive() bool { return c.Before.IsSensitive() || c.After.IsSensitive() }

func (c Change) findEdits(mask func(string) string) []Edit {
	d := differ{mask: mask, withheld: c.Before.withheld || c.After.withheld, edits: []Edit{}}
	switch before, after := c.Before.tree(), c.After.tree(); {
	case before.isNull():
		d.list(editPath{}, Added, after)
	case after.isNull():
		d.list(editPath{}, Removed, before)
	default:
		d.compare(editPath{}, before, after)
	}
	for i, e := range d.edits {
		d.edits[i].Forces = slices.ContainsFunc(c.ReplacePaths, func(path []string) bool {
			shared := min(len(path), len(e.Steps))
			return slices.EqualFunc(path[:shared], e.Steps[:shared], func(a, b string) bool { return mask(a) == b })
		})
	}
	return d.edits
}

// String gives the edit in one line, which is not yet safe for a terminal.
func (e Edit) String() string {
	path := strings.TrimPrefix(e.Path+": ", ": ")
	switch e.Kind {
	case Changed:
		return fmt.Sprintf("%s%s -> %s", path, e.Before, e.After)
	case Added:
		return fmt.Sprintf("%s+ %s", path, e.After)
	case Removed:
		return fmt.Sprintf("%s- %s", path, e.Before)
	}
	return path + map[EditKind]string{
		Rewritten: "the text changes", Hidden: "a sensitive value changes", Reordered: "the order changes", Respelled: "only the spelling changes",
		Remarked: "only its sensitivity changes", Unknown: "known after apply",
	}[e.Kind]
}

type editPath struct {
	text  string
	steps []string
	// inText says that the path has gone into a string.
	inText bool
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)

func (p editPath) to(step, text string) editPath {
	p.text = strings.TrimPrefix(p.text+text, ".")
	if !p.inText {
		p.steps = append(slices.Clip(p.steps), step)
	}
	return p
}

func (p editPath) member(name string) editPath {
	if plainName.MatchString(name) {
		return p.to(name, "."+name)
	}
	return p.to(name, "["+string(jsontree.Marshal(name))+"]")
}

func (p editPath) element(i int) editPath { return p.to(strconv.Itoa(i), "["+strconv.Itoa(i)+"]") }

type differ struct {
	// mask takes the known secrets out of a text.
	mask func(string) string
	// withheld says that the sensitive parts are masked already, and so cannot be compared.
	withheld bool
	edits    []Edit
}

// list gives the leaves of a value that comes or goes whole. A list is one leaf.
func (d *differ) list(at editPath, kind EditKind, t markedTree) {
	object, _ := t.node.(map[string]any)
	switch names := t.members(); {
	case t.isNull():
	case t.unknown == true:
		d.add(at, Edit{Kind: Unknown})
	case object != nil && len(names) > 0 && t.sensitive != true:
		for _, name := range names {
			d.list(at.member(d.mask(name)), kind, t.child(name))
		}
	case kind == Added:
		d.add(at, Edit{Kind: Added, After: d.shown(t)})
	default:
		d.add(at, Edit{Kind: Removed, Before: d.shown(t)})
	}
}

// members names an object's members in order, with the unknown ones, which are missing from its value.
func (t markedTree) members() []string {
	object, _ := t.node.(map[string]any)
	unknown, _ := t.unknown.(map[string]any)
	names := slices.AppendSeq(slices.Collect(maps.Keys(object)), maps.Keys(unknown))
	slices.Sort(names)
	return slices.Compact(names)
}

func (d *differ) add(at editPath, e Edit) {
	e.Path = at.text
	e.Steps = append([]string{}, at.steps...)
	d.edits = append(d.edits, e)
}

func (t markedTree) isNull() bool { return t.node == nil && t.unknown != true }

func (d *differ) compare(at editPath, a, b markedTree) {
	isSecret := a.sensitive == true || b.sensitive == true
	isEqual := !jsontree.AnyTrue(b.unknown) && reflect.DeepEqual(a.node, b.node)
	switch {
	case isEqual && isSecret && d.withheld && a.node != nil:
		d.add(at, Edit{Kind: Hidden})
	case isEqual:
		if a.node != nil && !reflect.DeepEqual(a.sensitive, b.sensitive) && !bytes.Equal(d.shown(a), d.shown(b)) {
			d.add(at, Edit{Kind: Remarked})
		}
	case isSecret && b.unknown == true:
		d.add(at, Edit{Kind: Unknown})
	case isSecret:
		d.add(at, Edit{Kind: Hidden})
	case b.unknown == true:
		d.add(at, Edit{Kind: Unknown, Before: d.shown(a)})
	case jsontree.IsEmpty(a.node) && jsontree.IsEmpty(b.node) && !jsontree.AnyTrue(b.unknown), a.node == "" && b.isNull(), a.isNull() && b.node == "":
		d.add(at, Edit{Kind: Respelled})
	default:
		d.compareUnequal(at, a, b)
	}
}

func (d *differ) compareUnequal(at editPath, a, b markedTree) {
	before := len(d.edits)
	switch x := a.node.(type) {
	case map[string]any:
		if y, ok := b.node.(map[string]any); ok {
			d.compareObjects(at, a, b, x, y)
		}
	case []any:
		if y, ok := b.node.([]any); ok {
			d.compareLists(at, elementsOf(a, len(x)), elementsOf(b, len(y)))
		}
	case string:
		if y, ok := b.node.(string); ok {
			d.compareTexts(at, x, y)
		}
	}
	switch {
	case len(d.edits) > before:
	case a.isNull():
		d.add(at, Edit{Kind: Added, After: d.shown(b)})
	case b.isNull():
		d.add(at, Edit{Kind: Removed, Before: d.shown(a)})
	case bytes.Equal(d.shown(a), d.shown(b)), d.holdsSecret(b.node): // whose old value was one too
		d.add(at, Edit{Kind: Hidden})
	default:
		d.add(at, Edit{Kind: Changed, Before: d.shown(a), After: d.shown(b)})
	}
}

func (d *differ) compareObjects(at editPath, a, b markedTree, x, y map[string]any) {
	names := slices.Concat(a.members(), b.members())
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		_, inX := x[name]
		_, inY := y[name]
		member := at.member(d.mask(name))
		if a, b := a.child(name), b.child(name); inX != inY && a.isNull() && b.isNull() {
			d.add(member, Edit{Kind: Respelled})
		} else {
			d.compare(member, a, b)
		}
	}
}

// shown gives a value as masked JSON, or nil for null.
func (d *differ) shown(t markedTree) json.RawMessage {
	if t.isNull() {
		return nil
	}
	return jsontree.Marshal(d.masked(t))
}

func (d *differ) masked(t markedTree) any {
	if t.unknown == true {
		return NotKnown
	}
	if t.sensitive == true && t.node != nil {
		return Masked
	}
	switch node := t.node.(type) {
	case map[string]any:
		object := map[string]any{}
		for _, name := range t.members() {
			object[d.mask(name)] = d.masked(t.child(name))
		}
		return object
	case []any:
		list := make([]any, len(node))
		for i := range node {
			list[i] = d.masked(t.child(strconv.Itoa(i)))
		}
		return list
	case string:
		if document, ok := decodeText(node); ok && d.holdsSecret(document) && d.mask(node) == node {
			return Masked // it has the secret in a spelling of its own
		}
		return d.mask(node)
	case json.Number:
		if d.mask(node.String()) != node.String() {
			return Masked
		}
	}
	return t.node
}

func (d *differ) holdsSecret(tree any) bool {
	return slices.ContainsFunc(jsontree.Leaves(tree), func(text string) bool { return d.mask(text) != text })
}
