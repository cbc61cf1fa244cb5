package safetext

import (
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"
)

// Table aligns the rows in columns for a terminal. Each cell goes through [Line].
func Table(rows [][]string) string {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		var cells []string
		for _, cell := range row {
			cells = append(cells, Line(cell))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // a Builder takes everything
	return TrimLines(aligned.String())
}

var lineEnd = regexp.MustCompile(` +\n`)

// TrimLines removes the spaces at the end of each line.
func TrimLines(text string) string { return lineEnd.ReplaceAllString(text, "\n") }
