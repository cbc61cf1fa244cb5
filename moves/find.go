package moves

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/pump"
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

	// Blocks is the text of the moved blocks.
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
	r := &rehearsal{args: f.Args, host: f.Host, events: events}
	report := Report{Moves: []Move{}, Ambiguous: []Unpaired{}, Unmatched: []Unpaired{}, Remaining: []Remaining{}, Commands: []string{}}

	problems := f.Args.Validate()
	if !problems.HasErrors() {
		err := r.find(ctx, &report)
		if err == nil {
			problems.Add(r.warnings...)
		}
		problems.AddError(err)
	}

	result := &Result{Result: views.NewResult("moves", problems), Report: report}
	if result.Workspace = r.workspace; r.last != nil {
		result.Planned, result.Changed = r.last.Summary(), r.last.HasChanges()
	}
	if result.Status == views.Succeeded && f.Args.DetailedExitCode && !report.Verified {
		result.ExitCode = 2
	}
	r.announce(views.Version{})
	for _, d := range result.Diagnostics {
		events.Send(views.Diagnostic{Diagnostic: d})
	}
	text, _ := json.Marshal(report) // It holds only strings, addresses and booleans.
	events.Send(views.Finished{Result: result.Result, Report: text})
	if err := cmp.Or(events.Flush(ctx, cmp.Or(f.Host.ViewTimeout, 10*time.Second)), events.Err()); err != nil {
		result.Diagnostics.Warn("The view failed", fmt.Sprintf("The run was not affected. The cause: %s.", err))
	}
	return result, result.Err()
}

func (r *rehearsal) find(ctx context.Context, report *Report) (err error) {
	if err := r.open(); err != nil {
		return err
	}
	defer func() {
		if err := r.folder.Close(); err != nil {
			r.warnings.Warn("The rehearsal's folder could not be removed", fmt.Sprintf("It may hold secrets: %s.", err))
		}
	}()

	var first *snapshot
	if r.args.PlanFile != "" {
		first, err = r.readSaved(ctx)
	} else {
		first, err = r.plan(ctx, nil, nil)
	}
	if err != nil {
		return err
	}
	rules, _ := r.args.rules() // Validate has seen them.
	s, err := newSearch(first, rules, r.args.Pins)
	if err != nil {
		return failure(&diags.InvalidArgumentsError{}, "Invalid pin", err.Error()+".")
	}
	s.onlyCommands = r.args.Format == StateMv
	// A saved plan may be stale, so it never gives the verdict.
	err = s.run(func(blocks, commands []Move) (*snapshot, error) { return r.plan(ctx, blocks, commands) }, r.args.PlanFile != "")
	if err != nil {
		return err
	}

	report.Moves, report.Blocks = s.moves(), blocksText(s.route.blocks)
	report.Ambiguous, report.Unmatched = s.leftovers()
	for _, m := range s.route.commands {
		report.Commands = append(report.Commands, r.commandLine(m))
	}
	left := r.last.Summary()
	report.Verified = left.Add+left.Change+left.Remove == 0
	for _, c := range r.last.Changes {
		if c.Action != plans.NoOp && c.Action != plans.Read {
			report.Remaining = append(report.Remaining, Remaining{Address: c.Address, Action: c.Action})
		}
	}
	sortRemaining(report.Remaining)
	if r.args.Write && report.Blocks != "" {
		if err := ctx.Err(); err != nil {
			return err
		}
		report.File, err = writeBlocks(r.dir, report.Blocks)
	}
	return err
}

func sortRemaining(list []Remaining) {
	addresses := make(map[string]state.Address, len(list))
	for _, c := range list {
		addresses[c.Address], _ = state.ParseAddress(c.Address)
	}
	slices.SortStableFunc(list, func(a, b Remaining) int { return addresses[a.Address].Compare(addresses[b.Address]) })
}

func failure(cause error, summary, detail string) error {
	var problems diags.Diagnostics
	problems.Fail(cause, summary, detail)
	return problems.Err()
}
