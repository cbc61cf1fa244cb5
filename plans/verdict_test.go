package plans_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// planWith parses a plan that has one instance under the member, with the given change.
func planWith(t *testing.T, member, change string) *plans.Plan {
	t.Helper()
	list := fmt.Sprintf(`[{"address": "aws_x.a", "type": "aws_x", "change": {%s}}]`, change)
	if member == "output_changes" {
		list = fmt.Sprintf(`{"o": {%s}}`, change)
	}
	plan, err := plans.Parse(fmt.Appendf(nil, `{"format_version": "1.2", "planned_values": {}, %q: %s}`, member, list))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestClassify(t *testing.T) {
	const (
		planned, drift, output = "resource_changes", "resource_drift", "output_changes"
		update                 = `"actions": ["update"], `
	)
	for _, c := range []struct {
		name, member, change string
		noise                plans.Noise
		want                 string
	}{
		{name: "nothing", member: planned, change: `"actions": ["no-op"]`, want: "clean"},
		{name: "a read", member: planned, change: `"actions": ["read"]`, want: "clean"},
		{name: "an import", member: planned, change: `"actions": ["no-op"], "importing": {"id": "i"}`, want: "changes|import aws_x.a"},
		{name: "a later engine's action", member: planned, change: `"actions": ["mend"]`, want: "changes|mend aws_x.a"},
		{name: "marks alone", member: planned, change: update + `"before": {"p": "x"}, "after": {"p": "x"}, "after_sensitive": {"p": true}`,
			want: "cosmetic|cosmetic aws_x.a (only sensitivity marks change)"},
		{name: "marks and a value", member: planned, change: update + `"before": {"p": {"key": "x"}}, "after": {"p": {"key": "y"}}, "after_sensitive": {"p": true}`,
			want: "changes|update aws_x.a (p)"},
		{name: "marks and an unknown", member: planned, change: update + `"before": {"p": "x", "n": null}, "after": {"p": "x"}, "after_sensitive": {"p": true}, "after_unknown": {"n": true}`,
			want: "changes|update aws_x.a (n)"},
		{name: "marks and a new null key", member: planned, change: update + `"before": {"p": "x", "m": {}}, "after": {"p": "x", "m": {"k": null}}, "after_sensitive": {"p": true}`,
			want: "changes|update aws_x.a (m)"},
		{name: "marks and null to empty", member: planned, change: update + `"before": {"p": "x", "m": null}, "after": {"p": "x", "m": []}, "after_sensitive": {"p": true}`,
			want: "changes|update aws_x.a (m)"},
		{name: "marks and the last digit", member: planned, change: update + `"before": {"p": 9007199254740993}, "after": {"p": 9007199254740992}, "after_sensitive": {"p": true}`,
			want: "changes|update aws_x.a (p)"},
		{name: "equal and unmarked", member: planned, change: update + `"before": {"p": "x"}, "after": {"p": "x"}`, want: "changes|update aws_x.a"},
		{name: "a replacement with equal values", member: planned, change: `"actions": ["delete", "create"], "before": {"p": "x"}, "after": {"p": "x"}, "after_sensitive": {"p": true}`,
			want: "changes|replace aws_x.a"},
		{name: "a planned etag", member: planned, change: update + `"before": {"etag": "1"}, "after": {"etag": "2"}`, want: "changes|update aws_x.a (etag)"},
		{name: "an output", member: output, change: update + `"before": 1, "after": 2`, want: "changes|update output.o"},
		{name: "an output's mark", member: output, change: update + `"before": 1, "after": 1, "after_sensitive": true`,
			want: "cosmetic|cosmetic output.o (only sensitivity marks change)"},
		{name: "deleted outside", member: drift, change: `"actions": ["delete"], "before": {"etag": "1"}`, want: "drift|drift aws_x.a (deleted outside)"},
		{name: "noise", member: drift, change: update + `"before": {"etag": "1", "tags": null}, "after": {"etag": "2", "tags": {}}`, want: "clean|noise aws_x.a (etag, tags)"},
		{name: "noise beside drift", member: drift, change: update + `"before": {"etag": "1", "tags": {"etag": "a"}}, "after": {"etag": "2", "tags": {"etag": "b"}}`,
			want: "drift|drift aws_x.a (tags.etag)|noise aws_x.a (etag)"},
		{name: "no defaults", member: drift, change: update + `"before": {"etag": "1"}, "after": {"etag": "2"}`, noise: plans.Noise{NoDefaults: true}, want: "drift|drift aws_x.a (etag)"},
		{name: "rules", member: drift, change: update + `"before": {"a": [{"b": 1}], "c": 1, "tags": {}}, "after": {"a": [{"b": 2}], "c": 2, "tags": {"k8s.io/x": "1", "aws:y": "1"}}`,
			noise: plans.Noise{Rules: []string{"aws_*:a.*.b", "google_*:c", "tags.k8s.io*", "tags.aws:y"}},
			want:  "drift|drift aws_x.a (c)|noise aws_x.a (a.0.b, tags.aws:y, tags.k8s.io/x)"},
	} {
		t.Run(c.name, func(t *testing.T) {
			found := planWith(t, c.member, c.change).Classify(c.noise)
			got := strings.Join(append([]string{string(found.Verdict)}, verdicttext.Lines(nil, found, true)...), "|")
			if diff := cmp.Diff(c.want, strings.Join(strings.Fields(got), " ")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestClassifyNeverTakesTwoMasksForEqualValues(t *testing.T) {
	plan := planWith(t, "resource_changes", `"actions": ["update"], "before": {"p": "old"}, "after": {"p": "new"}, "before_sensitive": {"p": true}, "after_sensitive": {"p": true}`)
	stored, _ := json.Marshal(plan)
	var replayed plans.Plan
	if err := json.Unmarshal(stored, &replayed); err != nil {
		t.Fatal(err)
	}
	if got := replayed.Classify(plans.Noise{}).Verdict; got != plans.VerdictChanges {
		t.Errorf("got %s for a changed password", got)
	}
}

func ExamplePlan_Classify() {
	plan, _ := plans.Parse([]byte(`{"format_version": "1.2", "planned_values": {}, "resource_drift": [
		{"address": "github_team.ops", "type": "github_team",
		 "change": {"actions": ["update"], "before": {"etag": "1"}, "after": {"etag": "2"}}}]}`))

	found := plan.Classify(plans.Noise{})
	fmt.Println(found.Verdict, found.Noise[0].Address, found.Noise[0].Attributes)
	fmt.Println(plan.Classify(plans.Noise{NoDefaults: true}).Verdict)
	// Output:
	// clean github_team.ops [etag]
	// drift
}
