// Package prcomment lays out a Markdown document that must fit a comment on a pull request.
package prcomment

import (
	"cmp"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// Budget hands out the room of a Markdown document. Ask for the most important part first.
type Budget struct {
	room   int
	cut    bool
	notice string
}

// NewBudget takes the document's cap: zero means 60,000 bytes, and the least is 500. The reader
// is sent to elsewhere, such as "The run's log", for what is cut.
func NewBudget(maxBytes int, elsewhere string) *Budget {
	notice := "\n_Shortened to fit. " + elsewhere + " has the rest._\n"
	return &Budget{room: max(cmp.Or(maxBytes, 60_000), 500) - len(notice), notice: notice}
}

// Frame wraps the lines of a part.
type Frame func(body string) string

// Fit returns as many of the lines as there is room for, framed.
func (b *Budget) Fit(lines []string, wrap Frame) string { return b.fitWithin(b.room, lines, wrap) }

// fitWithin is Fit that takes at most so much of the room.
func (b *Budget) fitWithin(room int, lines []string, wrap Frame) (text string) {
	n, size := 0, 0
	for ; n < len(lines) && size+len(lines[n]) < room; n++ {
		size += len(lines[n]) + 1
	}
	// The frame takes room too, so drop lines, a sixteenth at a time, until all of it fits.
	for ; n > 0; n -= 1 + n/16 {
		if framed := wrap(strings.Join(lines[:n], "\n")); len(framed) <= room {
			text = framed
			break
		}
	}
	b.room -= len(text)
	b.cut = b.cut || n < len(lines)
	return text
}

// Notice says that something was cut, if it was.
func (b *Budget) Notice() string {
	if b.cut {
		return b.notice
	}
	return ""
}

// AsIs is the frame that adds nothing.
func AsIs(body string) string { return body }

// CodeBlock frames plain text.
func CodeBlock(body string) string { return "\n" + safetext.Block("text", body) }

// After puts the lines after a start, such as a table's header.
func After(start string) Frame {
	return func(body string) string { return start + body + "\n" }
}

// Folded hides a code block under a title, which must be safe as HTML.
func Folded(title, language string) Frame {
	return func(body string) string {
		return "\n<details><summary>" + title + "</summary>\n\n" + safetext.Block(language, body) + "\n</details>\n"
	}
}
