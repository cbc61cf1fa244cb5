// Package verdicttext puts a plan's classification into words, the same in every view.
package verdicttext

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Lines gives a line for each finding, safe for a terminal, with what destroys
// first. Noise is one line in all unless showNoise is set. Drift has its values below it, unless the plan is nil.
func Lines(plan *plans.Plan, c plans.Classification, showNoise bool) []string {
	var destructive, lines []string
	for _, f := range c.Changes {
		note := ""
		if f.Deposed != "" {
			note = "a deposed copy"
		}
		text := line(Actions(f), f, note)
		if f.Action == plans.Delete || f.Action == plans.Replace {
			destructive = append(destructive, text)
		} else {
			lines = append(lines, text)
		}
	}
	for _, f := range c.Cosmetic {
		lines = append(lines, line("cosmetic", f, "only sensitivity marks change"))
	}
	for _, f := range c.Drift {
		lines = append(lines, line("drift", f, map[plans.Action]string{plans.Delete: "deleted outside"}[f.Action]))
		lines = append(lines, driftValues(plan, f)...)
	}
	if showNoise {
		for _, f := range c.Noise {
			lines = append(lines, line("noise", f, "no value differs"))
		}
	} else if len(c.Noise) > 0 {
		lines = append(lines, fmt.Sprintf("%-8s folded for %s", "noise", Count(len(c.Noise), "instance")))
	}
	if c.Unchecked > 0 {
		lines = append(lines, fmt.Sprintf("%-8s %s not checked for drift", "unread", Count(c.Unchecked, "object")))
	}
	return slices.Concat(destructive, lines)
}

// driftValues gives the edits of the attributes that a finding names.
func driftValues(plan *plans.Plan, f plans.Finding) (lines []string) {
	if plan == nil || f.Action != plans.Update {
		return nil
	}
	const most, longest = 12, 400
	i := slices.IndexFunc(plan.Drift, func(c plans.Change) bool { return c.Address == f.Address && c.Deposed == f.Deposed })
	for _, edit := range plan.Drift[i].Edits() {
		path := strings.Join(edit.Steps, ".") + "."
		isNamed := func(name string) bool { return strings.HasPrefix(path, name+".") || strings.HasPrefix(name, path) }
		if edit.Kind == plans.Respelled || !slices.ContainsFunc(f.Attributes, isNamed) {
			continue
		}
		for _, text := range append([]string{edit.String()}, edit.Lines...) {
			if runes := []rune(text); len(runes) > longest {
				text = string(runes[:longest]) + "..."
			}
			lines = append(lines, safetext.Line(fmt.Sprintf("%-10s %s", "", text)))
		}
	}
	if len(lines) > most {
		return append(lines[:most], fmt.Sprintf("%-10s and %d more lines", "", len(lines)-most))
	}
	return lines
}

func line(label string, f plans.Finding, note string) string {
	note = cmp.Or(SomeOf(f.Attributes), note)
	if note != "" {
		note = " (" + note + ")"
	}
	return safetext.Line(fmt.Sprintf("%-8s %s%s", label, f.Address, note))
}

// Count gives a number with its noun.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Actions says what happens to an instance, such as "import, update".
func Actions(f plans.Finding) string {
	var words []string
	if f.Importing {
		words = append(words, "import")
	}
	if f.PreviousAddress != "" {
		words = append(words, "move")
	}
	if f.Action != plans.NoOp {
		words = append(words, string(f.Action))
	}
	return strings.Join(words, ", ")
}

// SomeOf lists the first few names.
func SomeOf(names []string) string {
	const most = 6
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
