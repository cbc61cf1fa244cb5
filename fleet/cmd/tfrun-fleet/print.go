package main

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/tfrun-sdk/tfrun/fleet"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

type statusLine struct {
	Type string `json:"type"`
	fleet.Status
}

type resultLine struct {
	Type    string         `json:"type"`
	Status  string         `json:"status"`
	Rollout string         `json:"rollout"`
	Roots   []fleet.Status `json:"roots"`
}

// announce returns err if it is set. Otherwise it prints what was done: under -json
// as {"type": kind, key: value}, and for people as the format with the value in it.
func (s *session) announce(err error, kind, key, value, format string) error {
	switch {
	case err != nil:
	case s.json:
		s.emit(map[string]string{"type": kind, key: value})
	default:
		fmt.Fprintln(s.stdout, views.SafeLine(fmt.Sprintf(format, value)))
	}
	return err
}

func counts(status fleet.Status) string {
	c := status.Changes
	text := fmt.Sprintf("%d to add, %d to change, %d to destroy", c.Add, c.Change, c.Remove)
	for _, rare := range []struct {
		count int
		what  string
	}{{c.Import, "to import"}, {c.Forget, "to forget"}, {c.Move, "to move"}, {c.Invoke, "to invoke"}, {c.Outputs, "to output"}} {
		if rare.count > 0 {
			text += fmt.Sprintf(", %d %s", rare.count, rare.what)
		}
	}
	return text
}

func details(status fleet.Status) string {
	var parts []string
	for _, loss := range status.Lost {
		parts = append(parts, fmt.Sprintf("an apply was lost with the machine %s, and may have done any part of its plan", loss.Machine))
	}
	if status.Provisional {
		parts = append(parts, "provisional")
	}
	if status.Plan != nil {
		parts = append(parts, "plan "+status.Plan.ID)
	}
	if status.Changes != (plans.Summary{}) {
		parts = append(parts, counts(status))
	}
	if status.Drift > 0 {
		parts = append(parts, fmt.Sprintf("%d changed outside the engine", status.Drift))
	}
	if p := status.Progress; p != nil && p.Step != "" {
		parts = append(parts, fmt.Sprintf("%s has ended %d of the %d operations that it began", p.Step, p.Ended, p.Started))
	}
	if status.Error != "" {
		parts = append(parts, status.Error)
	}
	return views.SafeLine(strings.Join(parts, "; "))
}

func describe(status fleet.Status) string {
	if more := details(status); more != "" {
		return fmt.Sprintf("%s (%s)", status.Phase, more)
	}
	return string(status.Phase)
}

// update tells of a change in an open run.
func (s *session) update(ctx context.Context, status fleet.Status) {
	if s.json {
		s.emit(statusLine{"status", status})
		return
	}
	fmt.Fprintf(s.stdout, "%s: %s\n", views.SafeLine(status.Root), describe(status))
	if status.Plan != nil {
		if err := s.showPlan(ctx, status); err != nil {
			fmt.Fprintln(s.stderr, views.SafeText(err.Error()))
		}
	}
}

func (s *session) showPlan(ctx context.Context, status fleet.Status) error {
	defer fmt.Fprintf(s.stdout, "\nTo apply it: tfrun-fleet approve -address=%s%s -plan=%s %s\n\n",
		s.address, s.namespaceFlag(), views.SafeLine(status.Plan.ID), views.SafeLine(status.WorkflowID))
	return s.showDiff(ctx, status, *status.Plan)
}

func (s *session) showDiff(ctx context.Context, status fleet.Status, plan fleet.Plan) error {
	store, err := fleet.OpenStore(ctx, s.store)
	if err != nil {
		return err
	}
	defer store.Close()
	diff, err := plan.Diff(ctx, store)
	if err != nil {
		return fmt.Errorf("cannot show the diff of %s; check -store: %w", status.Root, err)
	}
	kind := "plan"
	if status.Provisional {
		kind = "provisional plan"
	}
	fmt.Fprintf(s.stdout, "\nThe %s of %s:\n\n%s\n", kind, views.SafeLine(status.Root), views.SafeText(strings.TrimSpace(diff)))
	return nil
}

func (s *session) namespaceFlag() string {
	if s.namespace == "default" {
		return ""
	}
	return " -namespace=" + s.namespace
}

func (s *session) table(statuses []fleet.Status) {
	if s.json {
		for _, status := range statuses {
			s.emit(statusLine{"status", status})
		}
		return
	}
	if len(statuses) == 0 {
		fmt.Fprintln(s.stdout, "There are no runs to show.")
		return
	}
	w := tabwriter.NewWriter(s.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "ROOT\tPHASE\tWORKFLOW\tDETAILS")
	for _, status := range statuses {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", views.SafeLine(status.Root), status.Phase, status.WorkflowID, details(status))
	}
	_ = w.Flush() // as for every other line
}

// conclude prints a rollout's report, after the diagnostics of the roots that need them.
func (s *session) conclude(ctx context.Context, id string, report fleet.Report) {
	if s.json {
		line := resultLine{Type: "result", Status: "succeeded", Rollout: id, Roots: report.Roots}
		if report.Err() != nil {
			line.Status = "failed"
		}
		s.emit(line)
		return
	}
	for _, status := range report.Roots {
		if status.Preview != nil {
			if err := s.showDiff(ctx, status, *status.Preview); err != nil {
				fmt.Fprintln(s.stderr, views.SafeText(err.Error()))
			}
		}
		if status.RunID == "" || status.ErrorKind == "" {
			continue
		}
		result, _ := s.client.Result(ctx, status.Run) // the table has the first error anyway
		for _, d := range result.Diagnostics {
			fmt.Fprintf(s.stderr, "\n%s: %s: %s\n", views.SafeLine(status.Root), d.Severity, views.SafeText(d.String()))
		}
	}
	fmt.Fprintln(s.stdout)
	s.table(report.Roots)
}
