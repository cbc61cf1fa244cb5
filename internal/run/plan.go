package run

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Plan works out what an apply would do. rewrite may be nil.
func Plan(ctx context.Context, host Host, args arguments.Plan, rewrite func([]byte) ([]byte, error)) (*report.Result, error) {
	problems := args.Validate()
	if rewrite != nil && args.Out+args.Bundle != "" {
		problems.AddError(report.InvalidArguments("Cannot save a plan that is rewritten", "What is applied would not be what was shown."))
	}
	wants := prepare.ToChange(args.Flags(), args.Vars, args.State, args.Backend)
	wants.ExpectsState = args.Operation.Destroy || args.Operation.RefreshOnly
	return journaled(ctx, host, journal.Plan, args.RunID, wants, problems, func(ctx context.Context, s *session) (report.Conclusion, error) {
		prepared, err := s.prepareInTurn(ctx, wants, false)
		if err != nil {
			return report.Conclusion{}, err
		}
		if args.GenerateConfigOut != "" {
			s.steps.WithoutBroker(engine.Plan, "a plan that writes configuration cannot be made twice")
		}
		planner := s.planner(step.Display{ShowSensitive: args.View.ShowSensitive, Noise: plans.Noise(args.Noise)})
		planner.Reader.Rewrite = rewrite
		return planner.Alone(ctx, prepared, args)
	})
}

// Init initialises a folder whether or not it looks ready.
func Init(ctx context.Context, host Host, args arguments.Init) (*report.Result, error) {
	wants := prepare.Wants{Flags: args.Flags(), Init: args, AlwaysInit: true, WithTests: true, ReadsVariables: engine.EarlyVariables}
	return journaled(ctx, host, journal.Init, "", wants, args.Validate(), func(ctx context.Context, s *session) (report.Conclusion, error) {
		_, err := s.prepareInTurn(ctx, wants, false)
		return report.Conclusion{}, err
	})
}
