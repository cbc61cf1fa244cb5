package all

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/project/static"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

// expected is what the approval of a provisional plan covers. Its JSON form is part of a folder of saved plans.
type expected struct {
	// Basis is a hash of the code and the state's version.
	Basis string `json:"basis"`
	// Changes is keyed as in [changesIn].
	Changes map[string]expectedChange `json:"changes"`
	Actions []planjson.Invocation     `json:"actions,omitempty"`

	// outputs has the pattern of every output, changed or not.
	outputs map[string]pattern
	// isOpen says that other placeholders gave other changes, so the real values may too.
	isOpen bool
}

type expectedChange struct {
	// Facts is [factsOf] the change.
	Facts string  `json:"facts"`
	After pattern `json:"after"`
	// Replaces says that it is a replacement.
	Replaces bool `json:"replaces,omitempty"`
}

// allows also takes a creation for a replacement, since the old object may have gone with an earlier root's, as a subscription does with its topic.
func (c expectedChange) allows(r planjson.Resource) bool {
	isSecondHalf := c.Replaces && r.Change.Action() == string(plans.Create)
	return (isSecondHalf || c.Facts == factsOf(r)) && c.After.fits(afterOf(r))
}

func keyOfChange(address, deposed string) string { return address + " " + deposed }

// changesIn gives the changes of objects and of outputs, also those that do nothing.
func changesIn(document *planjson.Document) map[string]planjson.Resource {
	changes := map[string]planjson.Resource{}
	for _, r := range document.ResourceChanges {
		if r.Type != engine.RemoteStateType && r.Mode != "ephemeral" {
			changes[keyOfChange(r.Address, r.Deposed)] = r
		}
	}
	for name, change := range document.OutputChanges {
		changes[keyOfChange("output."+name, "")] = planjson.Resource{Change: change}
	}
	return changes
}

func doesNothing(r planjson.Resource) bool {
	return r.Change.Action() == string(plans.NoOp) && r.PreviousAddress == "" && r.Change.Importing == nil
}

// factsOf hashes all of a change but its new value.
func factsOf(r planjson.Resource) string {
	return digest([]any{r.Change.Actions, r.PreviousAddress, r.Change.Importing, r.ProviderName, jsontree.Tree(r.Change.Before)})
}

func afterOf(r planjson.Resource) any {
	return atUnknown(jsontree.Tree(r.Change.After), jsontree.Tree(r.Change.AfterUnknown), func(any) any { return notKnown })
}

// guessedPlan is the JSON of a plan, and the placeholders that it was made with. The JSON is nil if the plan failed.
type guessedPlan struct {
	text []byte
	guesses
}

// expect compares a provisional plan with one that had other placeholders. It also returns the
// first plan's JSON as it is to be shown, with words in place of whatever was made up.
func expect(first, second guessedPlan) (*expected, []byte, error) {
	document, err := planjson.Decode(first.text)
	if err != nil {
		return nil, nil, err
	}
	changes := changesIn(document)
	gap := func(string) string { return static.Unknown }
	c := comparison{
		gaps: first.replacer(gap), otherGaps: second.replacer(gap), whole: knownAfter(first.lenders...),
		words: first.replacer(func(lender string) string { return knownAfter(lender) }),
	}
	alone := c
	alone.otherGaps, alone.alone = c.gaps, true
	others := changes
	if other, err := planjson.Decode(second.text); err == nil {
		others = changesIn(other)
	} else {
		c = alone
	}

	e := &expected{Changes: map[string]expectedChange{}, Actions: document.ActionInvocations, outputs: map[string]pattern{}}
	patterns, shown := map[string]pattern{}, map[string]any{}
	for key, change := range changes {
		if other, inBoth := others[key]; inBoth {
			patterns[key], shown[key] = c.compare(afterOf(change), afterOf(other))
		} else {
			patterns[key], shown[key] = alone.compare(afterOf(change), afterOf(change))
		}
		if !doesNothing(change) {
			e.Changes[key] = expectedChange{factsOf(change), patterns[key], change.Change.Action() == string(plans.Replace)}
		}
		e.isOpen = e.isOpen || factsOf(change) != factsOf(others[key])
	}
	e.isOpen = e.isOpen || len(others) != len(changes)
	for name := range document.OutputChanges {
		e.outputs[name] = patterns[keyOfChange("output."+name, "")]
	}
	return e, withShown(first, shown), nil
}

// withShown returns the plan's JSON with those values as the changes' new ones.
func withShown(plan guessedPlan, shown map[string]any) []byte {
	tree, _ := jsontree.Tree(plan.text).(map[string]any) // it has been decoded as a plan
	resources, _ := tree["resource_changes"].([]any)
	for _, each := range resources {
		resource, _ := each.(map[string]any)
		address, _ := resource["address"].(string)
		deposed, _ := resource["deposed"].(string)
		change, _ := resource["change"].(map[string]any)
		if after, has := shown[keyOfChange(address, deposed)]; has && change != nil {
			change["after"] = after
			resource["address"] = plan.show(address)
		}
	}
	outputs, _ := tree["output_changes"].(map[string]any)
	for name, each := range outputs {
		if change, ok := each.(map[string]any); ok {
			change["after"] = shown[keyOfChange("output."+name, "")]
		}
	}
	return jsontree.Marshal(tree)
}

// allows reports whether a plan that was made with real values does nothing more than was approved.
func (e *expected) allows(made *rootPlan) bool {
	if e == nil || made.document == nil || e.Basis == "" || e.Basis != made.basis {
		return false
	}
	for key, change := range changesIn(made.document) {
		if !doesNothing(change) && !e.Changes[key].allows(change) {
			return false
		}
	}
	return !slices.ContainsFunc(made.document.ActionInvocations, func(action planjson.Invocation) bool { return !slices.Contains(e.Actions, action) })
}
