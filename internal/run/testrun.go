package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/account"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

// Test runs the folder's test files. They may create real objects, so the engine outlives the host to remove them.
func Test(ctx context.Context, host Host, args arguments.Test) (*report.Result, error) {
	wants := prepare.ForSubcommand(host.Folder, []string{string(engine.Test)}, args.Vars, arguments.Backend{})
	wants.Flags = args.Flags()
	wants.Init.TestDirectory = args.Directory
	return journaled(ctx, host, string(engine.Test), args.RunID, wants, args.Validate(), func(ctx context.Context, s *session) (end report.Conclusion, err error) {
		wants.OnRead = s.request.note
		p, err := s.prepare(ctx, wants)
		if err != nil {
			return end, err
		}
		if err := requireSubcommand(p.Engine, engine.TestCommand, "test"); err != nil {
			return end, err
		}
		tested, err := s.steps.Step(ctx, p.Folder, step.Request{Command: p.Test(args)})
		if err != nil {
			return end, err
		}
		return end, concludeTest(ctx, s.record, tested)
	})
}

// concludeTest tells how the tests went. A host that takes over from a dead one comes here too.
func concludeTest(ctx context.Context, record *report.Recorder, tested *step.Ended) error {
	problems := tested.DiagnoseTest(tested.Folder.Place())
	cutShort := tested.Tested == nil && (tested.Changed || !tested.Exit.Known && !problems.HasErrors())
	if tested.Killed() || cutShort {
		problems.Fail(account.UnknownOutcome(), "The outcome of the tests is unknown",
			strings.TrimSpace("The engine ended before it had cleaned up. Objects that the tests created may still exist, and no state has them.\n\n"+engine.Tail(tested.Stderr)))
	}
	// An interrupted engine skips the remaining runs, and may call that a success.
	if tested.Cancelled() {
		problems.Add(report.Cancellation(ctx.Err()))
	}
	if tested.Succeeded() && len(record.SoFar().Tests) == 0 {
		problems.Warn("No tests were found", "Check the test directory, and the names of the files.")
	}
	return record.Check(problems)
}

func requireSubcommand(e *engine.Engine, feature engine.Feature, name string) error {
	if e.Has(feature) {
		return nil
	}
	return diags.Failure(&diags.EngineVersionError{}, fmt.Sprintf("%s has no %s command", e, name), "Choose an engine that has it.")
}
