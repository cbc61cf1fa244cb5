package prcomment

import (
	"cmp"
	"html"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// Overview is the comment of a command over many roots: a table with a row for each, and then their details.
type Overview struct {
	// Heading is never cut. Columns names those of the table.
	Heading string
	Columns []string
	// Entries are in the order in which they are shown.
	Entries []Entry
	// Problems are the command's own. Affected lists what it does to all the roots together.
	Problems, Affected Part
}

// Entry is what an overview says of one root.
type Entry struct {
	Name string
	// Cells are those of its row, after the name. They must be safe as Markdown.
	Cells []string
	// Urgent gets room before the others. Quiet has nothing to report, so its row is among the first to be cut.
	Urgent, Quiet bool
	// Findings are plain text, which is never folded.
	Findings       []string
	Diff, Warnings Part
}

// Part is a piece of a document that can lose lines from its end. The zero value is empty.
type Part struct {
	Lines []string
	Frame Frame
}

// Text gives out the room in this order: the heading, the rows that are not quiet, the problems,
// the findings, what is affected, the diffs, the quiet rows, and the warnings.
func (o Overview) Text(b *Budget) string {
	var rows, quietRows []string
	for _, e := range o.Entries {
		text := row(append([]string{safetext.Cell(e.Name)}, e.Cells...))
		if e.Quiet {
			quietRows = append(quietRows, text)
		} else {
			rows = append(rows, text)
		}
	}
	heading := b.Fit([]string{o.Heading}, AsIs)
	header := b.Fit([]string{"\n" + row(o.Columns) + "\n" + strings.Repeat("|---", len(o.Columns)) + "|\n"}, AsIs)
	table := b.fitWithin(b.room*2/3, rows, After(""))
	allRowsFit := !b.cut
	problems := b.fitWithin(b.room/2, o.Problems.Lines, o.Problems.Frame)
	findings := b.share(b.room/2, o.Entries, func(e Entry) Part {
		return Part{e.Findings, func(body string) string { return "\n" + safetext.Code(e.Name) + "\n" + CodeBlock(body) }}
	})
	affected := b.fitWithin(b.room*2/3, o.Affected.Lines, o.Affected.Frame)
	diffs := b.share(b.room, o.Entries, func(e Entry) Part { return e.Diff })
	if allRowsFit {
		table += b.Fit(quietRows, After(""))
	}
	warnings := b.share(b.room, o.Entries, func(e Entry) Part { return e.Warnings })
	return heading + header + table + problems + findings + affected + diffs + warnings + b.Notice()
}

func row(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }

// share fits a part of each entry into the room. The urgent ones are served first. Among
// equals each has an equal share, and what a short part leaves goes to the longer ones.
func (b *Budget) share(room int, entries []Entry, partOf func(Entry) Part) string {
	// leastShare keeps many entries from each getting a frame and nothing in it.
	const leastShare = 1000
	texts := make([]string, len(entries))
	sizes := make([]int, len(entries))
	var urgent, others []int
	for i, e := range entries {
		for _, line := range partOf(e).Lines {
			sizes[i] += len(line) + 1
		}
		if e.Urgent {
			urgent = append(urgent, i)
		} else {
			others = append(others, i)
		}
	}
	for _, equals := range [][]int{urgent, others} {
		slices.SortStableFunc(equals, func(i, j int) int { return cmp.Compare(sizes[i], sizes[j]) })
		for served, i := range equals {
			part := partOf(entries[i])
			texts[i] = b.fitWithin(max(room/(len(equals)-served), min(room, leastShare)), part.Lines, part.Frame)
			room -= len(texts[i])
		}
		// Room that was too small for an urgent part may still hold a shorter frame.
		if slices.ContainsFunc(equals, func(i int) bool { return sizes[i] > 0 && texts[i] == "" }) {
			break
		}
	}
	return strings.Join(texts, "")
}

// FoldedFor is [Folded] under an entry's name, with a few words after that.
func FoldedFor(name, words, language string) Frame {
	return Folded("<code>"+html.EscapeString(safetext.Line(name))+"</code> "+html.EscapeString(words), language)
}
