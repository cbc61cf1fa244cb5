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

	"github.com/tfrun-sdk/tfrun/internal/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// liveProgress keeps a few lines at the foot of a terminal up to date. Its
// methods do nothing on nil, and need mu held.
type liveProgress struct {
	terminal *os.File
	mu       *sync.Mutex

	applying    bool
	done, total int
	running     []Progress
	drawn       int
	ticking     bool
}

func (l *liveProgress) update(ctx context.Context, event Event) {
	if l == nil {
		return
	}
	switch e := event.(type) {
	case PlanReady:
		s := e.Plan.Summary()
		l.total = s.Add + s.Change + s.Remove
	case StepStarted:
		l.applying, l.done, l.running = e.Step == "apply", 0, nil
	case ChangeSummary, Diagnostic, Finished:
		l.running = nil
	case Progress:
		if e.Phase == PhaseApply || e.Phase == PhaseRefresh {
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
		if !l.applying || e.Action != plans.Read {
			l.done++
		}
	}
}

func (l *liveProgress) erase() {
	if l != nil && l.drawn > 0 {
		fmt.Fprintf(l.terminal, "\r\x1b[%dA\x1b[J", l.drawn)
		l.drawn = 0
	}
}

func (l *liveProgress) draw(ctx context.Context) {
	l.erase()
	if len(l.running) == 0 {
		return
	}
	columns, rows, err := term.GetSize(int(l.terminal.Fd()))
	if err != nil || columns == 0 {
		columns, rows = 80, 24
	}
	head := fmt.Sprintf("Reading: %d done", l.done)
	if l.applying {
		head = fmt.Sprintf("Applying: %d of %d done", l.done, max(l.total, l.done))
	}
	lines := []string{fmt.Sprintf("%s, %d running", head, len(l.running))}
	for _, p := range l.running[:min(len(l.running), 10, max(rows-3, 0))] {
		lines = append(lines, fmt.Sprintf("  %6s %-7s %s", time.Since(p.Time).Truncate(time.Second), p.Action, p.Resource.Address))
	}
	for i, line := range lines {
		lines[i] = clip(safetext.Line(line), columns-1)
	}
	fmt.Fprintln(l.terminal, strings.Join(lines, "\n"))
	l.drawn = len(lines)

	if !l.ticking {
		l.ticking = true
		time.AfterFunc(time.Second/2, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.ticking = false; ctx.Err() == nil {
				l.draw(ctx)
			}
		})
	}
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
