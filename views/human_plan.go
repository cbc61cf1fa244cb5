package views

import (
	"context"
	"regexp"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/report/diffmarks"
	"github.com/tfrun-sdk/tfrun/internal/report/digesttext"
)

// longDiff is the number of lines from which a diff's start has left the screen.
const longDiff = 60

func (h *Human) showPlan(ctx context.Context, e PlanReady) {
	switch {
	case !h.Options.Digest:
		h.showDiff(ctx, e)
	case e.Plan.HasChanges():
		h.println(plain, "")
		h.showDigestLines("", digesttext.Lines(e.Plan.Digest(), digesttext.Brief))
		h.println(bold, "\n"+countText("plan", e.Plan.Summary())+"\n")
	default:
		h.println(plain, "\nNo changes.\n")
	}
	found := e.Plan.Classify(h.Noise)
	if lines := verdictLines(e.Plan, found, h.Options.ShowNoise); lines != nil {
		h.println(plain, "Verdict: "+string(found.Verdict)+"\n  "+strings.Join(lines, "\n  ")+"\n")
	}
}

func (h *Human) showDiff(ctx context.Context, e PlanReady) {
	diff := diffText(ctx, e)
	h.println(plain, "\n"+h.colourDiff(diff)+"\n")
	if strings.Count(diff, "\n") < longDiff {
		return
	}
	if alerts := digesttext.Alerts(e.Plan.Digest()); alerts != nil {
		h.println(bold, "Look at these first:")
		h.showDigestLines("  ", alerts)
		h.println(plain, "")
	}
}

func (h *Human) showDigestLines(indent string, lines []string) {
	for _, line := range lines {
		symbol, _, _ := strings.Cut(line, " ")
		h.println(diffStyles[symbol], indent+line)
	}
}

var (
	diffTitle  = regexp.MustCompile(`^ *# .* (will|must) be |^Plan: `)
	diffStyles = map[string]style{"+": green, "-": red, "~": yellow, "!": yellow, "<=": cyan, "-/+": red, "+/-": red}
)

// colourDiff looks only at how each line starts, since one line can hold megabytes.
func (h *Human) colourDiff(diff string) string {
	if !h.inColour(h.out) {
		return diff
	}
	paint := h.painter(h.out)
	var lines []string
	for line, length := range diffmarks.Lines(diff) {
		if symbol := line[:length]; symbol != "" {
			line = paint(diffStyles[strings.TrimSpace(symbol)], symbol) + line[length:]
		} else if diffTitle.MatchString(line[:min(len(line), 4096)]) {
			line = paint(bold, line)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
