package all

import (
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// inputCauses is the command.Host.InputCauses of a root: the outputs that it takes and that earlier plans change.
func inputCauses(from lenders, root *setup) map[string][]plans.Cause {
	causes := map[string][]plans.Cause{}
	add := func(key, lender, output string) {
		plan := from.byName[lender].outcome.Plan
		if from.destroy || plan == nil || len(plan.Outputs) == 0 {
			return
		}
		for _, story := range plan.Explain(strings.TrimSuffix("output."+output, ".")).Groups {
			changed := story.Members[0]
			cause := plans.Cause{Root: lender, Address: changed.Address, Count: 1, Action: story.Action, Place: changed.Place, Because: story.Causes}
			if len(story.Causes) == 0 {
				cause.Edits = story.Edits
			}
			causes[key] = append(causes[key], cause)
		}
	}
	for variable, input := range root.Inputs {
		if !root.overridden[variable] {
			add("var."+variable, input.Root, input.Output)
		}
	}
	for _, read := range root.RemoteStates {
		if address, err := state.ParseAddress(read.Address); err == nil {
			add(planjson.BlockOf(address), read.Root, "")
		}
	}
	return causes
}
