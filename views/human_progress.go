package views

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/width"

	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// liveProgress keeps a few lines at the foot of a terminal up to date. Its
// methods do nothing on nil, and need mu held.
type liveProgress struct {
	terminal *os.File
	mu       *sync.Mutex
	// rootLines gives the lines of a command over many roots.
	rootLines func() []string

	tracker  Tracker
	applying bool
	// read counts the objects that a plan has read.
	read    int
	running []Progress
	drawn   int
	ticking bool
}

func (l *liveProgress) update(ctx context.Context, event Event) {
	if l == nil {
		return
	}
	_ = l.tracker.Render(ctx, event) // it never fails
	switch e := event.(type) {
	case StepStarted:
		l.applying = e.Step == "apply"
		l.read = 0
		l.running = nil
	case StepFinished, ChangeSummary, Diagnostic:
		l.running = nil
	case Finished:
		l.running = nil
		if l.applying && e.Result.Status != Succeeded {
			l.erase()
			fmt.Fprintf(l.terminal, "\nStopped with %s.\n", l.tracker.Totals())
		}
		l.applying = false
	case Progress:
		if e.IsOperation() || e.Phase == PhaseRefresh {
			l.track(e)
		}
	}
	l.draw(ctx)
}

func (l *liveProgress) track(e Progress) {
	switch e.Stage {
	case StageStart:
		l.running = append(l.running, e)
	case StageComplete, StageErrored:
		if i := slices.IndexFunc(l.running, func(p Progress) bool { return p.Resource == e.Resource }); i >= 0 {
			l.running = slices.Delete(l.running, i, i+1)
		}
		l.read++
	}
}

func (l *liveProgress) erase() {
	if l != nil && l.drawn > 0 {
		fmt.Fprint(l.terminal, "\x1b[J")
		l.drawn = 0
	}
}

func (l *liveProgress) draw(ctx context.Context) {
	if l == nil {
		return
	}
	l.erase()
	lines := l.rootLines()
	if len(l.running) > 0 {
		lines = l.operationLines()
	}
	if len(lines) == 0 {
		return
	}
	columns, rows, err := term.GetSize(int(l.terminal.Fd()))
	if err != nil || columns == 0 {
		columns, rows = 80, 24
	}
	lines = lines[:min(len(lines), max(rows-2, 1))]
	for i, line := range lines {
		lines[i] = clip(safetext.Line(line), columns-1)
	}
	// The lines go below the cursor, which stays where it is: a provider's program may be asking a question there.
	const down, save, restore = "\x1bD", "\x1b7", "\x1b8"
	room := fmt.Sprintf("%s\x1b[%dA", strings.Repeat(down, len(lines)), len(lines))
	fmt.Fprint(l.terminal, room+save+"\n"+strings.Join(lines, "\n")+restore)
	l.drawn = len(lines)

	if !l.ticking {
		l.ticking = true
		time.AfterFunc(time.Second/2, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.ticking = false
			if ctx.Err() == nil {
				l.draw(ctx)
			}
		})
	}
}

func (l *liveProgress) operationLines() []string {
	head := fmt.Sprintf("Reading: %d done, %d running", l.read, len(l.running))
	if l.applying {
		head = "Applying: " + l.tracker.Totals().String()
	}
	lines := []string{head}
	for _, p := range l.running[:min(len(l.running), 10)] {
		lines = append(lines, fmt.Sprintf("  %6s %-7s %s", time.Since(p.Time).Truncate(time.Second), p.Action, p.Resource.Address))
	}
	return lines
}

// clip keeps a line from wrapping, which would spoil the count of lines to erase.
func clip(line string, columns int) string {
	for i, r := range line {
		columns--
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns--
		}
		if columns < 0 {
			return line[:i]
		}
	}
	return line
}
