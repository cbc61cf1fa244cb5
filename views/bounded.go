package views

import (
	"cmp"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

const cutNotice = "\n_Shortened to fit. The run's log has the rest._\n"

// budget hands out the room of a Markdown document. Ask for the most important part first.
type budget struct {
	room int
	cut  bool
}

func newBudget(maxBytes int) *budget {
	return &budget{room: max(cmp.Or(maxBytes, 60_000), 500) - len(cutNotice)}
}

// frame wraps the lines of a part.
type frame func(body string) string

// fit returns as many of the lines as there is room for, framed.
func (b *budget) fit(lines []string, wrap frame) string { return b.fitWithin(b.room, lines, wrap) }

// fitWithin is fit that takes at most so much of the room.
func (b *budget) fitWithin(room int, lines []string, wrap frame) (text string) {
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

// notice says that something was cut, if it was.
func (b *budget) notice() string {
	if b.cut {
		return cutNotice
	}
	return ""
}

func asIs(body string) string { return body }

func codeBlock(body string) string { return "\n" + safetext.Block("text", body) }

func after(start string) frame {
	return func(body string) string { return start + body + "\n" }
}

// folded takes a title that is safe as HTML.
func folded(title, language string) frame {
	return func(body string) string {
		return "\n<details><summary>" + title + "</summary>\n\n" + safetext.Block(language, body) + "\n</details>\n"
	}
}
