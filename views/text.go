package views

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// countText gives the line that scripts look for in the engine's output.
func countText(operation string, s plans.Summary) string {
	optional := func(format string, n int) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf(format, n)
	}
	switch operation {
	case "destroy":
		return fmt.Sprintf("Destroy complete! Resources: %d destroyed%s.", s.Remove, optional(", %d forgotten", s.Forget))
	case "apply":
		return fmt.Sprintf("Apply complete! Resources: %s%d added, %d changed, %d destroyed%s.%s",
			optional("%d imported, ", s.Import), s.Add, s.Change, s.Remove, optional(", %d forgotten", s.Forget), optional(" Actions: %d invoked.", s.Invoke))
	}
	return fmt.Sprintf("Plan: %s%d to add, %d to change, %d to destroy%s.",
		optional("%d to import, ", s.Import), s.Add, s.Change, s.Remove, optional(", %d to forget", s.Forget))
}

// doneSummary counts what a run has done, which for one that did not succeed is less than it planned.
func doneSummary(r Result) (done plans.Summary) {
	if r.Status == Succeeded {
		return r.Planned
	}
	counts := map[plans.Action][]*int{
		plans.Create: {&done.Add}, plans.Update: {&done.Change}, plans.Delete: {&done.Remove}, plans.Replace: {&done.Add, &done.Remove},
		plans.Import: {&done.Import}, plans.Forget: {&done.Forget}, plans.Invoke: {&done.Invoke},
	}
	for _, operation := range r.Completed {
		for _, count := range counts[operation.Action] {
			*count++
		}
	}
	return done
}

// hasApplied reports whether a run got as far as changing things, or should have.
func hasApplied(r Result) bool {
	return (r.Operation == "apply" || r.Operation == "destroy") && r.Status != Declined
}

// replayText says that a result is an earlier command's.
func replayText(r Result) string {
	return fmt.Sprintf("This is a replay of run %s, which an earlier command began. Nothing was run again.", r.RunID)
}

// diffText gives the engine's diff, safe for a terminal. Without one, it gives the whole digest.
func diffText(ctx context.Context, e PlanReady) string {
	if diff, err := e.Diff(ctx); err == nil {
		return safetext.Terminal(strings.Trim(diff, "\n"))
	}
	if !e.Plan.HasChanges() {
		return "No changes."
	}
	return DigestText(e.Plan.Digest(), true) + "\n\n" + countText("plan", e.Plan.Summary())
}

// verdictLines gives the findings that a plan's list of changes does not show.
func verdictLines(plan *plans.Plan, found plans.Classification, showNoise bool) []string {
	found.Changes = nil
	return verdicttext.Lines(plan, found, showNoise)
}

// outputsText lists outputs as HCL assignments, safe for a terminal.
func outputsText(outputs plans.Outputs) string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		value := outputs[name].Value
		text := value.String()
		var typed ctyjson.SimpleJSONValue
		if value.IsSensitive() {
			text = "<sensitive>"
		} else if value.Decode(&typed) == nil {
			text = string(hclwrite.Format(hclwrite.TokensForValue(typed.Value).Bytes()))
		}
		fmt.Fprintf(&b, "%s = %s\n", name, text)
	}
	return safetext.Terminal(b.String())
}
