package views

import (
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// flushProblems prints the held diagnostics: warnings with the output, errors apart.
func (h *Human) flushProblems() {
	problems := h.problems.Folded().Sorted()
	h.problems = nil
	for _, group := range h.consolidate(problems) {
		d := group[0]
		switch {
		case d.Severity != diags.SeverityWarning && h.Errors != nil:
			h.write(h.Errors, "\n"+diagnosticText(group, h.painter(h.Errors)))
		case d.Severity == diags.SeverityWarning && h.Options.CompactWarnings && !problems.HasErrors():
			h.write(h.out, h.painter(h.out)(yellow, "Warning: ")+compactText(group)+"\n")
		default:
			h.write(h.out, "\n"+diagnosticText(group, h.painter(h.out)))
		}
	}
}

// consolidate groups the diagnostics that share a summary and have a place in
// the source. Those without one differ in their detail alone, which must be shown.
func (h *Human) consolidate(problems diags.Diagnostics) (groups []diags.Diagnostics) {
	index := map[string]int{}
	for _, d := range problems {
		wanted := h.Options.ConsolidateErrors
		if d.Severity == diags.SeverityWarning {
			wanted = !h.Options.SeparateWarnings
		}
		if key := string(d.Severity) + d.Summary; wanted && d.Range != nil {
			if i, ok := index[key]; ok {
				groups[i].Add(d)
				continue
			}
			index[key] = len(groups)
		}
		groups = append(groups, diags.Diagnostics{d})
	}
	return groups
}

func compactText(group diags.Diagnostics) string {
	text := group[0].Summary
	if r := group[0].Range; r != nil {
		text += fmt.Sprintf(" (on %s line %d)", r.Filename, r.Start.Line)
	}
	if len(group) > 1 {
		text += fmt.Sprintf(" and %d more", len(group)-1)
	}
	return safetext.Line(text)
}

// diagnosticText renders the first of a group of like diagnostics in full.
func diagnosticText(group diags.Diagnostics, paint func(style, string) string) string {
	d := group[0]
	label := paint(red, "Error: ")
	if d.Severity == diags.SeverityWarning {
		label = paint(yellow, "Warning: ")
	}
	summary := safetext.Terminal(d.Summary)
	if d.Count > 1 {
		summary += fmt.Sprintf(" (%d times)", d.Count)
	}
	parts := []string{label + paint(bold, summary), sourceText(d, paint), safetext.Terminal(strings.TrimSpace(d.Detail))}
	if len(group) > 1 {
		parts = append(parts, fmt.Sprintf("(and %d more like it)", len(group)-1))
	}
	var b strings.Builder
	for _, part := range parts {
		if part != "" {
			b.WriteString(strings.TrimRight(part, "\n") + "\n\n")
		}
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func sourceText(d diags.Diagnostic, paint func(style, string) string) string {
	const underline style = "4"
	var b strings.Builder
	if d.Address != "" {
		fmt.Fprintf(&b, "  with %s,\n", safetext.Line(d.Address))
	}
	if d.Range == nil {
		return b.String()
	}
	fmt.Fprintf(&b, "  on %s line %d", safetext.Line(d.Range.Filename), d.Range.Start.Line)
	s := d.Snippet
	if s == nil {
		return b.String()
	}
	if s.Context != "" {
		fmt.Fprintf(&b, ", in %s", safetext.Line(s.Context))
	}
	b.WriteString(":\n")
	offset := 0
	number := s.StartLine
	for line := range strings.Lines(s.Code) {
		code := strings.TrimRight(line, "\r\n")
		start := min(max(s.HighlightStart-offset, 0), len(code))
		end := min(max(s.HighlightEnd-offset, start), len(code))
		fmt.Fprintf(&b, "%4d: %s%s%s\n", number,
			safetext.Terminal(code[:start]), paint(underline, safetext.Terminal(code[start:end])), safetext.Terminal(code[end:]))
		offset += len(line)
		number++
	}
	for _, v := range s.Values {
		fmt.Fprintf(&b, "      | %s %s\n", safetext.Line(v.Traversal), safetext.Line(v.Statement))
	}
	return b.String()
}
