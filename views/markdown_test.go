package views_test

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// commentOnEdit applies one configuration, whether or not that succeeds, and gives the comment on the plan of the last.
func commentOnEdit(t *testing.T, e testenv.Engine, configurations ...string) string {
	host := command.Host{Dir: t.TempDir(), Env: testenv.Env(t), Engine: e.Path(t)}
	for i, text := range configurations {
		testenv.Write(t, host.Dir, "main.tf", text)
		if i < len(configurations)-1 {
			_, _ = command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
		}
	}
	var comment bytes.Buffer
	host.View = views.NewMarkdown(&comment)
	if _, err := (command.Plan{Host: host}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	return comment.String()
}

func TestTheDashesOfAYAMLListAreNoRemovals(t *testing.T) {
	t.Parallel()
	const values = `resource "terraform_data" "chart" {
	  triggers_replace = "- first\nhosts:\n  - kept\n  - %s\n"
	}
	`
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		comment := commentOnEdit(t, e, fmt.Sprintf(values, "old"), fmt.Sprintf(values, "new")+`output "list" { value = "- one\n- two\n" }`)
		removals := regexp.MustCompile(`(?m)^- .*`).FindAllString(comment, -1)
		if len(removals) != 1 || !strings.HasSuffix(removals[0], "- old") || !regexp.MustCompile(`(?m)^\+ +- new$`).MatchString(comment) {
			t.Errorf("the removals are %q in:\n%s", removals, comment)
		}
	})
}

func TestADeposedObjectIsNotTheLiveOne(t *testing.T) {
	t.Parallel()
	const server = `resource "terraform_data" "server" {
	  triggers_replace = %d
	  lifecycle { create_before_destroy = true }
	}
	`
	// What comes between the new object's creation and the old one's removal fails.
	const failing = `resource "terraform_data" "client" {
	  input = terraform_data.server.id
	  provisioner "local-exec" { command = "exit 1" }
	}`
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		comment := commentOnEdit(t, e, fmt.Sprintf(server, 1), fmt.Sprintf(server, 2)+failing, fmt.Sprintf(server, 2))
		mentions := regexp.MustCompile(`(?m)^.*delete.*terraform_data\.server.*$`).FindAllString(comment, -1)
		if len(mentions) == 0 || strings.Count(strings.Join(mentions, "\n"), "deposed") != len(mentions) {
			t.Errorf("it has %q in:\n%s", mentions, comment)
		}
	})
}

// rootEvents gives the run of a root whose plan has one action, with a diff of so many lines.
func rootEvents(name string, action plans.Action, lines int, failure diags.Diagnostics) []views.Event {
	plan := &plans.Plan{Changes: []plans.Change{{Address: "a.b", Action: action}}}
	result := views.NewResult("plan", failure)
	result.Planned = plan.Summary()
	result.Changed = true
	meta := views.Meta{Root: name}
	diff := func(context.Context) (string, error) { return strings.Repeat("  + in "+name+"\n", lines), nil }
	return []views.Event{
		views.RootStarted{Meta: meta, Operation: "plan"},
		views.PlanReady{Meta: meta, Plan: plan, LoadDiff: diff},
		views.RootFinished{Meta: meta, Result: views.RootResult{Name: name, Dir: name, Status: result.Status, Result: &result}},
	}
}

func TestACommentOnManyRootsKeepsWhatMattersMost(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		var comment bytes.Buffer
		view := views.NewMarkdown(&comment)
		view.MaxBytes = rapid.IntRange(3000, 60_000).Draw(rt, "limit")
		lines := rapid.IntRange(1, 500).Draw(rt, "lines")
		for i := range rapid.IntRange(1, 200).Draw(rt, "roots") {
			play(t, view, rootEvents(fmt.Sprint("added-", i), plans.Create, lines, nil)...)
		}
		var failure diags.Diagnostics
		failure.Fail(nil, "No credentials", "")
		play(t, view, rootEvents("y-destroys", plans.Delete, lines, nil)...)
		play(t, view, rootEvents("z-fails", plans.Create, lines, failure)...)
		play(t, view, views.Finished{Result: views.NewResult("plan", nil)})

		text := comment.String()
		order := regexp.MustCompile("(?s)\\| `z-fails` .*\\| `y-destroys` .*\\| `added-0` .*No credentials.*- delete y-destroys: a.b")
		if len(text) > view.MaxBytes || !order.MatchString(text) || strings.Count(text, "<details>") != strings.Count(text, "</details>") {
			rt.Fatalf("%d bytes:\n%s", len(text), text)
		}
		if strings.Contains(text, "in added-") && !strings.Contains(text, "in y-destroys") {
			rt.Fatalf("a harmless diff was kept before one that destroys:\n%s", text)
		}
	})
}
