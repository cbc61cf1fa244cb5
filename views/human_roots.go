package views

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// heldText is what a root has printed, kept until its run ends so that roots do not mix.
type heldText struct {
	strings.Builder
	// destination decides whether the text has colour.
	destination io.Writer
}

// humanRoot is a root whose run goes on.
type humanRoot struct {
	view        *Human
	out, errors heldText
	tracker     Tracker
	step        string
	began       time.Time
}

// renderRoot shows an event of one root among many. Progress is shown at once, and the rest at the root's end.
func (h *Human) renderRoot(ctx context.Context, event Event) {
	name := event.Header().Root
	root := h.running[name]
	switch e := event.(type) {
	case RootStarted:
		h.startRoot(e)
	case RootFinished:
		h.finishRoot(ctx, root, e.Result)
	case Progress:
		if e.Phase != PhaseRefresh {
			h.progress(e)
		}
	case StepStarted:
		if root != nil {
			root.step = e.Step
		}
	default:
		// The init of every root would drown the plans, and its errors come as diagnostics.
		if root != nil && e.Header().Type != "init_output" {
			_ = root.view.Render(ctx, ForRoot(e, "")) // held text takes everything
		}
	}
	if root != nil {
		_ = root.tracker.Render(ctx, event) // it never fails
	}
}

func (h *Human) startRoot(e RootStarted) {
	root := &humanRoot{out: heldText{destination: h.out}, errors: heldText{destination: h.Errors}, step: e.Operation, began: time.Now()}
	root.view = &Human{Options: h.Options, Noise: h.Noise, out: &root.out}
	if h.Errors != nil {
		root.view.Errors = &root.errors
	}
	if h.running == nil {
		h.running = map[string]*humanRoot{}
	}
	h.running[e.Root] = root
	if h.live == nil && !h.Options.Concise {
		h.println(plain, safetext.Line(e.Root+": starting "+e.Operation))
	}
}

func (h *Human) finishRoot(ctx context.Context, root *humanRoot, r RootResult) {
	delete(h.running, r.Name)
	if h.roots == nil {
		h.roots = map[string]RootResult{}
	}
	h.roots[r.Name] = r
	if root == nil || r.Result == nil {
		return
	}
	_ = root.view.Render(ctx, Finished{Result: *r.Result})
	title := safetext.Line(fmt.Sprintf("=== %s: %s", r.Name, r.Outcome()))
	h.println(bold, "\n"+title)
	if r.Note != "" {
		h.println(yellow, safetext.Line(r.Note))
	}
	// The title says all that there is to say of a root with nothing to report.
	if r.urgency() != urgencyNone || len(r.Result.Diagnostics) > 0 || !plansChanges(r.Result.Operation) && root.out.Len() > 0 {
		h.write(h.out, strings.TrimRight(root.out.String(), "\n")+"\n")
	}
	if root.errors.Len() > 0 {
		h.write(h.Errors, "\n"+safetext.Line("In "+r.Name+":")+"\n"+root.errors.String())
	}
}

// rootLines gives a live line for each running root.
func (h *Human) rootLines() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(h.running)) {
		root := h.running[name]
		line := fmt.Sprintf("%6s %-7s %s", time.Since(root.began).Truncate(time.Second), root.step, name)
		if root.step == "apply" {
			line += ": " + root.tracker.Totals().String()
		}
		lines = append(lines, line)
	}
	return lines
}

// finishRoots ends a command over many roots with their table.
func (h *Human) finishRoots() {
	if len(h.roots) > 0 {
		h.write(h.out, "\n"+RootTable(slices.Collect(maps.Values(h.roots))))
	}
	h.roots = nil
}
