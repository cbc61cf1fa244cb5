// Package diffmarks finds the marks in the engine's own diff of a plan, for the views that colour it.
package diffmarks

import (
	"iter"
	"regexp"
	"strings"
)

var (
	diffSymbol = regexp.MustCompile(`^ *(-/\+|\+/-|<=|[-+~]) `)
	// textOpening ends the line before a value of several lines.
	textOpening = regexp.MustCompile(`<<-EOT( # forces replacement)?$`)
)

// Lines gives each line of the engine's diff, with the length of its start up to and
// including the symbol of a change, or 0 if it has none.
//
// Inside a value of several lines the engine's symbols have one column, and the value's own
// text starts to the right of it. A dash there is only text.
func Lines(diff string) iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		// nameColumn is where the open value's name and its closing EOT stand, or -1.
		nameColumn := -1
		for line := range strings.SplitSeq(diff, "\n") {
			// One line can hold megabytes, so only its ends are looked at.
			symbol := diffSymbol.FindString(line[:min(len(line), 4096)])
			indent := len(line) - len(strings.TrimLeft(line, " "))
			switch {
			case nameColumn < 0 && textOpening.MatchString(line[max(len(line)-32, 0):]):
				nameColumn = max(len(symbol), indent)
			case nameColumn < 0:
			case indent <= nameColumn && strings.HasPrefix(line[indent:], "EOT"):
				nameColumn = -1
			case indent > nameColumn+2:
				symbol = ""
			}
			if !yield(line, len(symbol)) {
				return
			}
		}
	}
}

// ForMarkdown moves each symbol to the first column, where Markdown's highlighting of diffs wants it.
func ForMarkdown(diff string) (lines []string) {
	for line, length := range Lines(diff) {
		symbol := strings.TrimLeft(line[:length], " ")
		if len(symbol) == len("+ ") {
			line = symbol + line[:length-len(symbol)] + line[length:]
		}
		lines = append(lines, line)
	}
	return lines
}
