package views

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Human is the view for people. On a terminal it has colour, unless NO_COLOR is
// set, and live progress; elsewhere it writes plain lines. Set its fields before
// the run. It serves one run at a time, or one command over many roots.
type Human struct {
	// Options gives Digest, NoColor, CompactWarnings, ShowNoise, Concise, SeparateWarnings and ConsolidateErrors.
	Options arguments.View
	// Errors receives the errors. When it is nil they go with the rest.
	Errors io.Writer
	// Noise says which drift is folded into a count.
	Noise plans.Noise

	mu       sync.Mutex
	out      io.Writer
	err      error
	live     *liveProgress // nil unless out is a terminal
	problems diags.Diagnostics
	outputs  plans.Outputs
	// announced holds a line for each planned change. They are printed only if no PlanReady comes.
	announced   []string
	planShown   bool
	testSummary string
	// running and roots hold the roots whose runs go on, and how the others have ended.
	running map[string]*humanRoot
	roots   map[string]RootResult
}

// NewHuman returns a view for people that writes to w.
func NewHuman(w io.Writer) *Human {
	h := &Human{out: w}
	if isTerminal(w) {
		h.live = &liveProgress{terminal: w.(*os.File), mu: &h.mu, rootLines: h.rootLines}
	}
	return h
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// style is the parameter of an ANSI colour sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (h *Human) inColour(w io.Writer) bool {
	if held, ok := w.(*heldText); ok {
		w = held.destination
	}
	return !h.Options.NoColor && os.Getenv("NO_COLOR") == "" && isTerminal(w)
}

// painter returns the function that colours text for w.
func (h *Human) painter(w io.Writer) func(style, string) string {
	inColour := h.inColour(w)
	return func(s style, text string) string {
		if s == plain || !inColour {
			return text
		}
		return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
}

// ShowsDiff implements [DiffView].
func (h *Human) ShowsDiff() bool { return !h.Options.Digest }

// Render implements [View].
func (h *Human) Render(ctx context.Context, event Event) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.err = nil
	if event.Header().Root != "" {
		h.renderRoot(ctx, event)
		h.live.draw(ctx)
		return h.err
	}
	switch e := event.(type) {
	case Diagnostic:
		// Held, so that those of one step are consolidated and follow its diff.
		h.problems.Add(e.Diagnostic)
	case StepStarted:
		h.flushProblems()
	case TestProgress:
		if e.Status != TestPending {
			h.println(plain, safetext.Line(e.Message))
		}
	case TestSummary:
		h.testSummary = e.Message // it follows the diagnostics
	case Retrying:
		h.flushProblems()
		h.println(yellow, "\n"+safetext.Line(e.Message))
	case Log, Unknown:
		h.println(plain, safetext.Terminal(e.Header().Message))
	case PlannedChange:
		h.announced = append(h.announced, e.Message)
	case Progress:
		h.flushAnnounced()
		h.progress(e)
	case PlanReady:
		h.planShown = true
		if !e.Saved {
			h.showPlan(ctx, e)
		}
		h.flushProblems()
	case ChangeSummary:
		if e.Operation == "plan" {
			h.announced = append(h.announced, countText(e.Operation, e.Summary))
		} else {
			h.flushAnnounced()
			h.flushProblems()
			h.println(green, "\n"+countText(e.Operation, e.Summary))
		}
	case Outputs:
		h.outputs = e.Values
	case Finished:
		h.flushAnnounced()
		h.flushProblems()
		h.finishRoots()
		h.finish(e.Result)
	}
	h.live.update(ctx, event)
	return h.err
}

func (h *Human) write(w io.Writer, text string) {
	h.live.erase()
	if _, err := io.WriteString(w, text); err != nil {
		h.err = errors.Join(h.err, err)
	}
}

func (h *Human) println(s style, text string) {
	h.write(h.out, h.painter(h.out)(s, text)+"\n")
}

// flushAnnounced lists the changes of a plan that had no PlanReady, such as a remote one.
func (h *Human) flushAnnounced() {
	for _, line := range h.announced {
		if !h.planShown {
			h.println(plain, safetext.Line(line))
		}
	}
	h.announced = nil
}

func (h *Human) progress(e Progress) {
	if h.Options.Concise || e.Phase == PhaseRefresh && e.Stage != StageStart {
		return
	}
	// On a terminal, work that is under way is in the live lines.
	ended := e.IsOperation() && (e.Stage == StageComplete || e.Stage == StageErrored)
	if e.Root != "" {
		e.Message = e.Root + ": " + e.Message
	}
	if h.live == nil || e.Phase == PhaseProvision || e.Phase == PhaseAction && e.Stage == StageProgress || ended {
		h.println(plain, safetext.Line(e.Message))
	}
}

func (h *Human) finish(r Result) {
	switch {
	case r.Status == Declined && r.Operation == "destroy":
		h.println(plain, "\nDestroy cancelled.")
	case r.Status == Declined:
		h.println(plain, "\nApply cancelled.")
	case r.Status == Succeeded && r.PlanFile != "" && r.PlanFile != r.BundleFile:
		h.println(plain, "Saved the plan to: "+safetext.Line(r.PlanFile))
	}
	if r.BundleFile != "" {
		h.println(plain, safetext.Line("Saved the bundle to: "+r.BundleFile+" ("+r.BundleDigest+")"))
	}
	if h.testSummary != "" {
		h.println(bold, "\n"+safetext.Line(h.testSummary))
		h.testSummary = ""
	}
	if r.DeclineReason != "" {
		h.println(plain, safetext.Terminal(r.DeclineReason))
	}
	if r.StateOut != "" && len(r.Completed) > 0 {
		h.println(plain, "\nKeep the new state: later runs need it to change or destroy these resources.\n\nState path: "+safetext.Line(r.StateOut))
	}
	if len(h.outputs) > 0 && r.Operation != "destroy" {
		h.println(green, "\nOutputs:\n")
		h.write(h.out, outputsText(h.outputs))
	}
	if r.Replayed {
		h.println(yellow, "\n"+safetext.Line(replayText(r)))
	}
	h.outputs = nil
	h.planShown = false
}
