package moves

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/pump"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Split finds the objects that leave one root and appear in another, and hands them over: by removed and import
// blocks, or by moving them between the states. Either way is first rehearsed on copies of both roots. With Write and
// MoveState unset it changes nothing.
type Split struct {
	// Host.Dir is the source, the root that the objects leave. The View is used as by [Find].
	Host command.Host
	Args SplitArgs
	// Approve is asked under Args.MoveState, once the move is verified. With no Approve and no Args.AutoApprove, nothing is moved.
	Approve func(ctx context.Context, report *SplitReport) (bool, error)
}

// SplitResult is what Split did. It is never nil. Planned counts what the two roots' last plans would do.
type SplitResult struct {
	views.Result
	SplitReport
}

// SplitReport is the findings. Its lists are in address order.
type SplitReport struct {
	// Moves leads from addresses of the source to those of the destination.
	Moves []Move `json:"moves"`
	// Ambiguous, Unmatched and Guesses are as in [Report], for the objects that the source would destroy.
	Ambiguous []Unpaired `json:"ambiguous"`
	Unmatched []Unpaired `json:"unmatched"`
	Guesses   []Unpaired `json:"guesses"`
	// Verified says that, after the hand-over, the engine finds nothing to add, change or destroy in either root.
	Verified    bool      `json:"verified"`
	Source      SplitRoot `json:"source"`
	Destination SplitRoot `json:"destination"`
}

// SplitRoot is one root's part in a split.
type SplitRoot struct {
	Workspace string `json:"workspace"`
	// Remaining is what would still change.
	Remaining []Remaining `json:"remaining"`
	// Blocks is the text of the source's removed blocks or the destination's import blocks. File is where Write put
	// it, relative to the root.
	Blocks string `json:"blocks"`
	File   string `json:"file,omitempty"`
	// Backup is the copy of the state from before MoveState, and StateWritten says that the new one is in place.
	Backup       string `json:"backup,omitempty"`
	StateWritten bool   `json:"state_written,omitempty"`
}

// Run splits. Ending with something left to change is an error only under MoveState.
func (sp Split) Run(ctx context.Context) (*SplitResult, error) {
	events := pump.New(ctx, sp.Host.View)
	defer events.Close()
	to := sp.Host
	to.Dir = files.Resolve(cmp.Or(sp.Host.Dir, "."), sp.Args.Destination)
	to.Cwd = ""
	to.Workspace = cmp.Or(sp.Args.DestinationWorkspace, to.Workspace)
	if sp.Args.DestinationVariant == "" && len(variantsOf(to.Dir)) > 0 {
		sp.Args.DestinationVariant = sp.Args.Variant
	}
	opening := &opening{events: events}
	h := &handover{
		source:      &side{rehearsal: newRehearsal(sp.Host, sp.Args.ofSource(), opening)},
		destination: &side{rehearsal: newRehearsal(to, sp.Args.ofDestination(), opening)},
	}
	nothing := SplitRoot{Remaining: []Remaining{}}
	report := SplitReport{Moves: []Move{}, Ambiguous: []Unpaired{}, Unmatched: []Unpaired{}, Guesses: []Unpaired{}, Source: nothing, Destination: nothing}

	err := cmp.Or(sp.Args.Validate().Err(), workflow.CheckHost(sp.Host.Launch, sp.Host.Store))
	if err == nil {
		err = sp.run(ctx, h, &report)
	}
	declined := errors.Is(err, views.ErrDeclined)
	// The plans' warnings are left out: they do not say which root they are from, and one repeats what is forgotten.
	h.source.warnings = nil
	h.destination.warnings = nil
	problems := slices.Concat(h.source.close(), h.destination.close())
	if !declined {
		problems.AddError(err)
	}

	result := &SplitResult{Result: views.NewResult("split", problems), SplitReport: report}
	result.Workspace = h.source.workspace
	if h.source.last != nil && h.destination.last != nil {
		both := plans.Plan{Changes: slices.Concat(h.source.last.Changes, h.destination.last.Changes)}
		result.Planned = both.Summary()
		result.Changed = both.HasChanges()
	}
	if declined {
		result.Status = views.Declined
		result.ExitCode = 1
	} else if err == nil && sp.Args.DetailedExitCode && !report.Verified {
		result.ExitCode = 2
	}
	opening.announce(views.Version{})
	workflow.Finish(ctx, events, sp.Host.ViewTimeout, &result.Result, report)
	return result, result.Err()
}

func (sp Split) run(ctx context.Context, h *handover, report *SplitReport) error {
	if err := h.open(ctx); err != nil {
		return err
	}
	report.Source.Workspace = h.source.workspace
	report.Destination.Workspace = h.destination.workspace
	if err := h.find(ctx, sp.Args.Pins, report); err != nil {
		return err
	}
	verify := h.verifyBlocks
	if sp.Args.MoveState {
		verify = h.verifyStates
	}
	if err := verify(ctx, report); err != nil {
		return err
	}
	// Forgetting is what the removed blocks are for.
	report.Source.Remaining = slices.DeleteFunc(remaining(h.source.last), func(c Remaining) bool { return c.Action == plans.Forget })
	report.Destination.Remaining = remaining(h.destination.last)
	report.Verified = isSettled(h.source.last) && isSettled(h.destination.last)

	switch {
	case ctx.Err() != nil || len(report.Moves) == 0:
		return ctx.Err()
	case sp.Args.Write:
		return h.writeBlocks(report)
	case !sp.Args.MoveState:
		return nil
	case !report.Verified:
		return diags.Failure(nil, "The states were left as they are",
			"After the move the two plans would not be empty. Apply or undo the other changes first, and pair what is left with -pin or -ignore.")
	}
	if !sp.Args.AutoApprove {
		if sp.Approve == nil {
			return views.ErrDeclined
		}
		_ = workflow.Flush(ctx, h.source.events, sp.Host.ViewTimeout) // A blocked view is reported at the end.
		approved, err := sp.Approve(ctx, report)
		if err != nil || !approved {
			return cmp.Or(err, views.ErrDeclined)
		}
	}
	return h.writeStates(ctx, report)
}
