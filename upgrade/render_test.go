package upgrade_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/upgrade"
)

func TestReportsInterpretNoText(t *testing.T) {
	report := upgrade.Report{Roots: []upgrade.Root{{Dir: "a|b\n\x1b[2J", Verdict: upgrade.Failed, Reason: "@team <b>", Diff: "```\n# title"}}}
	if table := report.Table(upgrade.Style{}); !strings.Contains(table, `a|b\n\u001b[2J  failed`) {
		t.Error(table)
	}
	markdown := report.Markdown(upgrade.Style{})
	if !strings.Contains(markdown, "| `a\\|b\\n\\u001b[2J` | failed | `@team <b>` |") || !strings.Contains(markdown, "````hcl\n```\n") {
		t.Error(markdown)
	}
}

func TestShortenedMarkdownKeepsCountsAndFailures(t *testing.T) {
	var report upgrade.Report
	for i := range 200 {
		report.Roots = append(report.Roots, upgrade.Root{Dir: fmt.Sprint("root-", i), Verdict: upgrade.Clean})
	}
	report.Roots[199].Verdict = upgrade.Failed
	got := report.Markdown(upgrade.Style{MaxBytes: 600})
	if len(got) > 600 || !strings.Contains(got, "1 failed, 199 clean") || !strings.Contains(got, "`root-199` | failed") || !strings.Contains(got, "Shortened") {
		t.Error(got)
	}
}
