package plans

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/wildcard"
)

// Verdict says in one word what a plan amounts to.
type Verdict string

// The verdicts. A plan gets the last one that fits any part of it.
const (
	// VerdictClean means that nothing changes, and that any drift is noise.
	VerdictClean Verdict = "clean"
	// VerdictUnchecked is in place of clean when -minimal-refresh left objects unread.
	VerdictUnchecked Verdict = "unchecked"
	// VerdictDrift means that objects changed outside the engine, and that the plan leaves them so.
	VerdictDrift Verdict = "drift"
	// VerdictCosmetic means that sensitivity marks change, and no value does.
	VerdictCosmetic Verdict = "cosmetic"
	// VerdictChanges means that the plan changes an object, an address or an output.
	VerdictChanges Verdict = "changes"
)

// Noise says which drift is not worth a reader's attention. The zero value has
// the rules of [DefaultNoise]. Rules never hide a planned change.
type Noise struct {
	// Rules are written ATTRIBUTE or TYPE:ATTRIBUTE, such as "etag" or
	// "aws_*:tags.LastScanned". Steps are joined by dots, and * matches within one
	// step. A rule covers everything below its attribute.
	Rules []string
	// NoDefaults leaves out the rules of DefaultNoise.
	NoDefaults bool
}

// DefaultNoise returns the rules for attributes that services rewrite by themselves.
func DefaultNoise() []string {
	return []string{
		"etag", "last_modified", "update_time", "updated_at",
		"aws_*:latest_restorable_time",
		"kubernetes_*:metadata.*.resource_version",
	}
}

// Finding is one instance or output in a [Classification]. It holds no value.
type Finding struct {
	// Address names the instance, or is "output." and the output's name.
	Address string `json:"address"`
	Action  Action `json:"action"`
	// Attributes lists what differs in an update or a replacement, as steps joined
	// by dots. A path stops where a sensitive part begins.
	Attributes []string `json:"attributes,omitempty"`
	// Deposed, PreviousAddress and Importing are as in [Change].
	Deposed         string `json:"deposed,omitempty"`
	PreviousAddress string `json:"previous_address,omitempty"`
	Importing       bool   `json:"importing,omitempty"`
}

// Classification sorts a plan's contents by how much they matter.
type Classification struct {
	Verdict Verdict `json:"verdict"`
	// Changes are real, and Cosmetic ones change sensitivity marks alone.
	Changes  []Finding `json:"changes,omitempty"`
	Cosmetic []Finding `json:"cosmetic,omitempty"`
	// Drift is what changed outside the engine, less Noise. An instance can be in
	// both, with different attributes.
	Drift []Finding `json:"drift,omitempty"`
	Noise []Finding `json:"noise,omitempty"`
	// Unchecked is the plan's.
	Unchecked int `json:"unchecked,omitempty"`
}

// Classify judges the plan. Reading a data source is no change, and drift between
// null and an empty collection, or in marks alone, is always noise. So is what
// [Change.Expected] lists.
//
// What cannot be compared counts as different: a value that is unknown until
// apply, and a sensitive value in a plan that came from a journal or a stream.
func (p *Plan) Classify(noise Noise) Classification {
	c := Classification{Unchecked: p.Unchecked}
	planned := func(change Change, f Finding, paths []difference) {
		marked := change.Before.IsSensitive() || change.After.IsSensitive()
		switch {
		case change.Action == Read:
		case change.Action == Update && marked && len(paths) == 0 && !change.Importing && change.PreviousAddress == "":
			c.Cosmetic = append(c.Cosmetic, f)
		default:
			c.Changes = append(c.Changes, f)
		}
	}
	for _, change := range p.Changes {
		paths := change.differences()
		planned(change, change.finding(paths), paths)
	}
	for _, change := range p.Outputs {
		planned(change, Finding{Address: "output." + change.Address, Action: change.Action}, change.differences())
	}
	for _, address := range p.Invocations {
		c.Changes = append(c.Changes, Finding{Address: address, Action: "invoke"})
	}

	rules := slices.Concat(p.Noise.Rules, noise.Rules)
	if !noise.NoDefaults && !p.Noise.NoDefaults {
		rules = append(DefaultNoise(), rules...)
	}
	for _, change := range p.Drift {
		var drifted, folded []difference
		for _, d := range change.differences() {
			isExpected := len(d.steps) > 0 && slices.Contains(change.Expected, d.steps[0])
			if d.empty || isExpected || slices.ContainsFunc(rules, func(rule string) bool { return covers(rule, change.Type, d.steps) }) {
				folded = append(folded, d)
			} else {
				drifted = append(drifted, d)
			}
		}
		if change.Action == NoOp {
			continue // the engine lists a move here too
		}
		if change.Action != Update || drifted != nil {
			c.Drift = append(c.Drift, change.finding(drifted))
		}
		if change.Action == Update && (folded != nil || drifted == nil) {
			c.Noise = append(c.Noise, change.finding(folded))
		}
	}

	switch {
	case c.Changes != nil || p.Header.Errored:
		c.Verdict = VerdictChanges
	case c.Cosmetic != nil:
		c.Verdict = VerdictCosmetic
	case c.Drift != nil:
		c.Verdict = VerdictDrift
	case c.Unchecked > 0:
		c.Verdict = VerdictUnchecked
	default:
		c.Verdict = VerdictClean
	}
	return c
}

func covers(rule, resourceType string, steps []string) bool {
	if kind, attribute, ok := strings.Cut(rule, ":"); ok && !strings.Contains(kind, ".") {
		if !wildcard.Match(kind, resourceType) {
			return false
		}
		rule = attribute
	}
	// A map's key may have dots of its own, which a rule spells as they are.
	wanted, have := strings.Split(rule, "."), strings.Split(strings.Join(steps, "."), ".")
	return len(wanted) <= len(have) && slices.EqualFunc(wanted, have[:len(wanted)], wildcard.Match)
}

// difference is a place where two values differ.
type difference struct {
	steps []string
	// empty says that one side is null and the other an empty collection.
	empty bool
}

func (c Change) finding(differences []difference) Finding {
	f := Finding{Address: c.Address, Action: c.Action, Deposed: c.Deposed, PreviousAddress: c.PreviousAddress, Importing: c.Importing}
	for _, d := range differences {
		if len(d.steps) > 0 {
			f.Attributes = append(f.Attributes, strings.Join(d.steps, "."))
		}
	}
	return f
}

func (c Change) differences() (found []difference) {
	if c.Action != Update && c.Action != Replace {
		return nil
	}
	withheld := c.Before.withheld || c.After.withheld
	var walk func(a, b markedTree, steps []string)
	walk = func(a, b markedTree, steps []string) {
		secret := a.sensitive == true || b.sensitive == true
		if parts, alike := partsOf(a, b); alike && !secret {
			for _, step := range parts {
				walk(a.child(step), b.child(step), append(steps, step))
			}
			return
		}
		uncertain := jsontree.AnyTrue(b.unknown) || withheld && secret && (a.node != nil || b.node != nil)
		if uncertain || !reflect.DeepEqual(a.node, b.node) {
			found = append(found, difference{slices.Clone(steps), !uncertain && jsontree.IsEmpty(a.node) && jsontree.IsEmpty(b.node)})
		}
	}
	walk(c.Before.tree(), c.After.tree(), nil)
	return found
}

// partsOf lists the steps into two maps, or into two lists of one length.
func partsOf(a, b markedTree) (steps []string, alike bool) {
	switch x := a.node.(type) {
	case map[string]any:
		y, ok := b.node.(map[string]any)
		unknown, _ := b.unknown.(map[string]any) // an unknown member is missing from the value
		for _, m := range []map[string]any{x, y, unknown} {
			steps = slices.AppendSeq(steps, maps.Keys(m))
		}
		slices.Sort(steps)
		steps = slices.Compact(steps)
		// A key that comes or goes with a null value shows in no member.
		return steps, ok && !slices.ContainsFunc(steps, func(key string) bool {
			_, inX := x[key]
			_, inY := y[key]
			return inX != inY && x[key] == nil && y[key] == nil && !jsontree.AnyTrue(unknown[key])
		})
	case []any:
		for i := range x {
			steps = append(steps, strconv.Itoa(i))
		}
		y, ok := b.node.([]any)
		return steps, ok && len(x) == len(y)
	}
	return nil, false
}
