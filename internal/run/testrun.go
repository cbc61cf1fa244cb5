package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
)

// Test runs the folder's test files. They may create real objects, so the engine outlives the host to remove them.
func Test(ctx context.Context, host Host, args arguments.Test) (*report.Result, error) {
	host.Broker = nil
	wants := setupFor(host, []string{string(engine.Test)}, args.Vars, arguments.Backend{})
	wants.flags = args.Flags()
	wants.init.TestDirectory = args.Directory
	wants.runID = args.RunID
	return journaled(ctx, host, string(engine.Test), wants, args.Validate(), func(ctx context.Context, s *session) error {
		p, err := prepare(ctx, s, wants)
		if err != nil {
			return err
		}
		if err := requireSubcommand(p.Engine, engine.TestCommand, "test"); err != nil {
			return err
		}
		d := s.drive(p)
		tested, err := d.step(ctx, p.Test(args), goal{})
		if err != nil {
			return err
		}
		return concludeTest(ctx, d, tested)
	})
}

// concludeTest tells how the tests went. A host that takes over from a dead one comes here too.
func concludeTest(ctx context.Context, d *driver, tested *engine.Outcome) error {
	problems := tested.DiagnoseTest(d.place())
	cutShort := tested.Tested == nil && (tested.Changed || !tested.Exit.Known && !problems.HasErrors())
	if tested.Killed() || cutShort {
		problems.Fail(unknownOutcome(), "The outcome of the tests is unknown",
			strings.TrimSpace("The engine ended before it had cleaned up. Objects that the tests created may still exist, and no state has them.\n\n"+engine.Tail(tested.Stderr)))
	}
	// An interrupted engine skips the remaining runs, and may call that a success.
	if tested.Cancelled() {
		problems.Add(report.Cancellation(ctx.Err()))
	}
	if tested.Succeeded() && len(d.record.Result.Tests) == 0 {
		problems.Warn("No tests were found", "Check the test directory, and the names of the files.")
	}
	return d.record.Check(problems)
}

func requireSubcommand(e *engine.Engine, feature engine.Feature, name string) error {
	if e.Has(feature) {
		return nil
	}
	return diags.Failure(&diags.EngineVersionError{}, fmt.Sprintf("%s has no %s command", e, name), "Choose an engine that has it.")
}
