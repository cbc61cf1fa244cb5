package moves

import (
	"context"
	"slices"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/pump"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// Find works out the moves of a refactoring, and has the engine confirm them. It never changes the state, and with
// Write unset it changes nothing at all.
type Find struct {
	// Host's View gets a line for each plan, the diagnostics and the result, but not the plans' own events.
	Host command.Host
	Args Args
}

// Result is what Find found. It is never nil. Planned counts what the last plan would do.
type Result struct {
	views.Result
	Report
}

// Report is the findings. Its lists are in address order, except Commands.
type Report struct {
	// Moves has one entry for each instance, from the address that the state has for it.
	Moves []Move `json:"moves"`
	// Ambiguous lists the objects that cannot be told from others, with the addresses that each could have.
	Ambiguous []Unpaired `json:"ambiguous"`
	// Unmatched lists the deletions that fit no creation, with the nearest ones.
	Unmatched []Unpaired `json:"unmatched"`
	// Verified says that, with the moves, the engine finds nothing to add, change or destroy.
	Verified bool `json:"verified"`
	// Remaining is what would still change.
	Remaining []Remaining `json:"remaining"`
	// Guesses repeats those of Unmatched that differ from a creation only in what ignore_changes hides. The engine would
	// accept the move whether or not they are the same object, so it takes a pin.
	Guesses []Unpaired `json:"guesses"`

	// Blocks is the text of the moved blocks. One block covers a module or a resource when all of it moves.
	Blocks string `json:"blocks"`
	// Commands carry out the moves that Blocks does not. They are for a POSIX shell in the folder, and must run in order,
	// before the next plan.
	Commands []string `json:"commands"`
	// File is where Write put the blocks, relative to the folder.
	File string `json:"file,omitempty"`
}

// Remaining is a change that the moves do not prevent.
type Remaining struct {
	Address string       `json:"address"`
	Action  plans.Action `json:"action"`
}

// Run searches. Ending with something left to change is no error: see Verified.
func (f Find) Run(ctx context.Context) (*Result, error) {
	events := pump.New(ctx, f.Host.View)
	defer events.Close()
	r := newRehearsal(f.Host, f.Args, &opening{events: events})
	report := Report{Moves: []Move{}, Ambiguous: []Unpaired{}, Unmatched: []Unpaired{}, Guesses: []Unpaired{}, Remaining: []Remaining{}, Commands: []string{}}

	problems := f.Args.Validate()
	problems.AddError(workflow.CheckHost(f.Host.Launch, f.Host.Store))
	if !problems.HasErrors() {
		err := find(ctx, r, &report)
		if warnings := r.close(); err == nil {
			problems.Add(warnings...)
		}
		problems.AddError(err)
	}

	result := &Result{Result: views.NewResult("moves", problems), Report: report}
	result.Workspace = r.workspace
	if r.last != nil {
		result.Planned = r.last.Summary()
		result.Changed = r.last.HasChanges()
	}
	if result.Status == views.Succeeded && f.Args.DetailedExitCode && !report.Verified {
		result.ExitCode = 2
	}
	r.announce(views.Version{})
	workflow.Finish(ctx, events, f.Host.ViewTimeout, &result.Result, report)
	return result, result.Err()
}

func find(ctx context.Context, r *rehearsal, report *Report) error {
	err := r.open(ctx)
	if err != nil {
		return err
	}
	var first *snapshot
	if r.args.PlanFile != "" {
		first, err = r.readSaved(ctx)
	}
	if first == nil && err == nil {
		first, err = r.plan(ctx, nil, nil)
	}
	if err != nil {
		return err
	}
	rules, _ := r.args.rules() // Validate has seen them.
	s, err := newSearch(first, rules, r.args.Pins)
	if err != nil {
		return diags.Failure(&diags.InvalidArgumentsError{}, "Invalid pin", err.Error()+".")
	}
	s.onlyCommands = r.args.Format == StateMv
	// A saved plan may be stale, so it never gives the verdict.
	err = s.run(func(blocks, commands []Move) (*snapshot, error) { return r.plan(ctx, blocks, commands) }, r.last == nil)
	if err != nil {
		return err
	}

	report.Moves = s.moves()
	report.Blocks = blocksText(s.route.blocks)
	report.Ambiguous, report.Unmatched = s.leftovers()
	report.Guesses = s.guesses()
	for _, m := range s.route.commands {
		report.Commands = append(report.Commands, commandLine(r, m))
	}
	report.Verified = isSettled(r.last)
	report.Remaining = remaining(r.last)
	r.warnOfProtected()
	if err := r.checkElsewhere(ctx, s.route.blocks); err != nil {
		report.Verified = false
		return err
	}
	if r.args.Write && report.Blocks != "" {
		if err := ctx.Err(); err != nil {
			return err
		}
		report.File, err = writeNewFile(r.dir, "moved", report.Blocks)
	}
	return err
}

// isSettled reports whether a plan has nothing to add, change or destroy.
func isSettled(plan *plans.Plan) bool {
	left := plan.Summary()
	return left.Add+left.Change+left.Remove == 0
}

// remaining lists what a plan would change, in address order.
func remaining(plan *plans.Plan) []Remaining {
	list := []Remaining{}
	addresses := map[string]state.Address{}
	for _, c := range plan.Changes {
		if c.Action != plans.NoOp && c.Action != plans.Read {
			list = append(list, Remaining{Address: c.Address, Action: c.Action})
			addresses[c.Address], _ = state.ParseAddress(c.Address)
		}
	}
	slices.SortStableFunc(list, func(a, b Remaining) int { return addresses[a.Address].Compare(addresses[b.Address]) })
	return list
}
