package all

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// apply is the body of [Apply] and [Destroy].
func apply(ctx context.Context, s *session, args ApplyArgs, approve Approver) error {
	if err := args.Validate().Err(); err != nil {
		return err
	}
	if args.AutoApprove && approve != nil {
		s.warnings.Warn("Approve is not asked", "AutoApprove applies whatever is planned, so the Approve callback is never called. Leave out one of the two.")
	}
	if err := openToApply(ctx, s, args); err != nil {
		return err
	}
	if args.PlanDir != "" && approve == nil && !args.AutoApprove && !args.Partial {
		if err := checkApprovalSuffices(s.selected()); err != nil {
			return err
		}
	}
	if err := resume(ctx, s, args.RunID); err != nil {
		return err
	}
	switch {
	case args.PlanDir != "":
	case args.AutoApprove:
		s.walk(ctx, s.order(), func(u *unit) bool { return !u.final && planAndApply(ctx, s, u) })
		return nil
	default:
		planAll(ctx, s, s.scratch.Path)
		if approved, err := review(ctx, s, approve); !approved {
			return err
		}
	}
	// Each round applies as far as the approved plans hold, and plans again where they do not.
	for {
		s.walk(ctx, s.order(), func(u *unit) bool { return !u.final && applyOrPlanAgain(ctx, s, u, args.AutoApprove) })
		if len(unapproved(s)) == 0 {
			return nil
		}
		if approved, err := review(ctx, s, approve); !approved {
			return err
		}
	}
}

func openToApply(ctx context.Context, s *session, args ApplyArgs) error {
	if args.PlanDir != "" {
		return openPlanDir(ctx, s, files.Resolve(s.host.Dir, args.PlanDir))
	}
	return openToPlan(ctx, s, args.Filter)
}

// checkApprovalSuffices refuses to begin a change that is known to stop half-way.
func checkApprovalSuffices(selected []*unit) error {
	var names []string
	for _, u := range selected {
		if u.outcome.NeedsApproval {
			names = append(names, u.Name)
		}
	}
	if names == nil {
		return nil
	}
	return report.InvalidArguments("The approved plans do not cover the whole change",
		"These will need approval again: %s. Nothing was applied. Add -partial to go as far as the plans do, and then plan and approve the rest.", verdicttext.SomeOf(names))
}

// unapproved returns the roots that have a plan that nobody has been asked about.
func unapproved(s *session) []*unit {
	return slices.DeleteFunc(s.selected(), func(u *unit) bool { return u.plan == nil || u.plan.approved })
}

// review asks about all unapproved plans at once. If they are refused, it ends those roots as declined.
func review(ctx context.Context, s *session, approve Approver) (approved bool, err error) {
	waiting := unapproved(s)
	var changing []Root
	for _, u := range waiting {
		if u.plan.Changed {
			changing = append(changing, u.outcome)
		}
	}
	approved = approve != nil
	if approved && changing != nil && ctx.Err() == nil {
		_ = workflow.Flush(ctx, s.events, s.host.ViewTimeout) // the command's end warns of a view that failed
		approved, err = approve(ctx, changing)
	}
	if declined, ok := errors.AsType[*views.DeclinedError](err); ok {
		s.declineReason = declined.Reason
		approved, err = false, nil
	}
	if err != nil || ctx.Err() != nil {
		return false, cmp.Or(ctx.Err(), err)
	}
	for _, u := range waiting {
		u.plan.approved = approved
		if !approved {
			decline(s, u, approve == nil)
		}
	}
	return approved, nil
}

func decline(s *session, u *unit, nobodyToAsk bool) {
	result := *u.outcome.Result
	result.Status = views.Declined
	result.Operation = s.operation
	result.ExitCode = 1
	result.DeclineReason = s.declineReason
	u.outcome.Result = &result
	u.outcome.Status = views.Declined
	if u.plan.isFresh && nobodyToAsk {
		u.outcome.Note = "It had to be planned again, and the new plan needs approval. One approval is good for one apply."
	}
	u.announce()
}

// applyOrPlanAgain applies a root's approved plan if that still holds. If not, it plans again, and
// goes on only if the new plan has the approved changes with their gaps filled, or none. Otherwise the new plan waits for review.
func applyOrPlanAgain(ctx context.Context, s *session, u *unit, autoApprove bool) bool {
	if u.outcome.Status == views.Failed && !u.followsChange { // nothing has happened that could mend its plan
		return false
	}
	l, err := borrow(ctx, s.lenders(), u.setup, false)
	if err != nil {
		u.plan = nil
		u.final = !endUnlessEmpty(ctx, s, u, "apply", err)
		return !u.final
	}
	earlier := cmp.Or(u.plan, &rootPlan{})
	mayBeOutdated := earlier.ReadsData && u.followsChange && !earlier.isFresh
	if earlier.File != "" && maps.Equal(earlier.Inputs, l.digests) && !mayBeOutdated {
		if applyPlan(ctx, s, u, l) || earlier.isFresh || !wasStale(u.outcome.Result) {
			return u.applied
		}
	}

	u.plan = nil
	u.final = true
	if err := checkSameVariables(u); err != nil {
		return u.fail("plan", err)
	}
	if !planRoot(ctx, s, u, l, s.scratch.Path) || u.plan == nil || u.missed.Load() != nil {
		return false
	}
	u.final = false
	u.plan.isFresh = true
	u.plan.approved = autoApprove || !u.plan.Changed || u.plan.Changes != "" && u.plan.Changes == earlier.Changes || earlier.Expected.allows(u.plan)
	return u.plan.approved && applyPlan(ctx, s, u, l)
}

func wasStale(result *views.Result) bool {
	return result.ErrorKind == diags.KindStalePlan && !touched(result)
}

func touched(result *views.Result) bool { return len(result.Completed)+len(result.Failed) > 0 }

// applyPlan applies the file of the root's plan.
func applyPlan(ctx context.Context, s *session, u *unit, l *loan) bool {
	path := filepath.Join(u.plan.dir, u.plan.File)
	// A plan holds its values, but for ephemeral ones and those that decrypt it.
	var vars arguments.Vars
	header, _ := plans.ReadHeader(path) // the run reports a damaged file
	if header.Encrypted || len(header.EphemeralVariables) > 0 {
		vars = l.vars
	}
	args := s.options.forApply(path, vars)
	if header.BundleDigest != "" {
		args.Backend = u.backend()
		args.BundleTop = cmp.Or(s.host.Top, s.host.Dir)
	}
	args.RunID = u.nextRunID(s.runID)
	result, _ := command.Apply{Host: u.begin(s, l.host, s.operation, false), Args: args}.Run(ctx)
	result.Operation = s.operation
	return concludeApply(u, result)
}

// planAndApply is for a command that needs no approval, and so no plan ahead.
func planAndApply(ctx context.Context, s *session, u *unit) bool {
	l, err := borrow(ctx, s.lenders(), u.setup, false)
	if err != nil {
		return endUnlessEmpty(ctx, s, u, s.operation, err)
	}
	args := s.options.forApply("", l.vars)
	args.Backend = u.backend()
	args.RunID = u.nextRunID(s.runID)
	host := u.begin(s, l.host, s.operation, false)
	apply := command.Apply{Host: host, Args: args}
	if u.watched {
		apply.Args.AutoApprove = false
		apply.Approve = func(_ context.Context, plan *plans.Plan) (bool, error) { return !u.noteReads(s, plan), nil }
	}
	run := apply.Run
	if s.destroy {
		run = command.Destroy(apply).Run
	}
	result, _ := run(ctx)
	return concludeApply(u, result)
}

// concludeApply makes an apply's result the root's outcome, and its outputs what the root lends.
func concludeApply(u *unit, result *command.Result) bool {
	u.end(result, false, "")
	u.plan = nil
	u.applied = result.Status == views.Succeeded
	u.final = !u.applied
	u.changed = u.applied && result.Changed
	planned := cmp.Or(u.lends, &outputs{})
	u.lends = nil
	// The outputs that a result lacks or withholds are read from the state when they are needed.
	if final, err := finalOutputs(u.setup, result.Outputs); err == nil && len(final.ByName) > 0 {
		final.Complete = true
		for name, o := range final.ByName {
			o.Before = planned.ByName[name].Before
			final.ByName[name] = o
		}
		u.lends = final
	}
	return u.applied
}
