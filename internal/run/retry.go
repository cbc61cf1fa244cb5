package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/stage"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// Retry is command.Retry.
type Retry struct {
	Times     int
	Wait      time.Duration
	Transient func(error) bool
}

const longestRetryWait = 5 * time.Minute

var (
	errBeyondApproval = errors.New("the new plan goes beyond the approved one")
	errStale          = errors.New("another run has changed the state since the plan")
)

func (r Retry) check(args arguments.Apply) error {
	switch {
	case r.Times <= 0:
		return nil
	case r.Transient == nil:
		return report.InvalidArguments("Nothing says which failures to retry", "Set Retry.Transient.")
	case args.PlanFile != "":
		return report.InvalidArguments("Cannot retry a saved plan", "A retry plans again, and a saved plan is applied as it was made.")
	case args.State.OutPath != "":
		return report.InvalidArguments("Cannot retry with -state-out", "A retry would plan from the old state, and create everything again.")
	}
	return nil
}

// repeat plans and applies, and does so again after each failure that the host calls transient. With nobody
// to ask, a plan that has gone stale is made again too, for as long as the lock would have been waited for.
func (r Retry) repeat(ctx context.Context, record *report.Recorder, args arguments.Apply, approve stage.Approver,
	once func(args arguments.Apply, approve stage.Approver, mayGoStale func() bool) (report.Conclusion, error),
) (report.Conclusion, error) {
	if r.Times > 0 && approve != nil {
		approve = askOnce(approve, record)
	}
	began, wait := time.Now(), r.Wait
	mayGoStale := func() bool { return args.AutoApprove && time.Since(began) <= args.State.LockTimeout }
	for try := 1; ; {
		end, err := once(args, approve, mayGoStale)
		if errors.Is(err, errStale) {
			record.Log("Another run changed the state after the plan was made. Planning again.")
			continue
		}
		if try > r.Times || ctx.Err() != nil || !mayRetry(err) {
			return end, err
		}
		record.Fail(err)
		if !r.Transient(record.Masked(err)) {
			return end, err
		}
		try++
		record.Retrying(try, wait)
		select {
		case <-ctx.Done():
			return end, ctx.Err()
		case <-time.After(wait):
		}
		began = time.Now()
		wait = min(2*wait, max(r.Wait, longestRetryWait))
		args.Operation.Replace = notYetReplaced(args.Operation.Replace, record.SoFar().Completed)
	}
}

// mayRetry reports whether err is a failure after which the state is known to be whole.
func mayRetry(err error) bool {
	if err == nil || errors.Is(err, views.ErrDeclined) || errors.Is(err, errBeyondApproval) || errors.Is(err, journal.ErrUnsynced) || errors.Is(err, context.Canceled) {
		return false
	}
	causes := diags.CausesOf(err)
	return causes.StateNotSaved == nil && causes.EngineKilled == nil && causes.OutcomeUnknown == nil
}

// notYetReplaced leaves out of -replace what an earlier try has made anew.
func notYetReplaced(addresses []string, completed []views.Operation) []string {
	return slices.DeleteFunc(slices.Clone(addresses), func(text string) bool {
		address, err := state.ParseAddress(text)
		return err == nil && hasOperation(completed, address.String(), plans.Create)
	})
}

func hasOperation(operations []views.Operation, address string, action plans.Action) bool {
	return slices.ContainsFunc(operations, func(o views.Operation) bool { return o.Address == address && o.Action == action })
}

// askOnce asks approve about the first plan, and holds the later ones to what
// the record shows to be left of it.
func askOnce(approve stage.Approver, record *report.Recorder) stage.Approver {
	var approved *plans.Plan
	return func(ctx context.Context, plan *plans.Plan) (bool, error) {
		if approved == nil {
			yes, err := approve(ctx, plan)
			if yes && err == nil {
				approved = plan
			}
			return yes, err
		}
		if extra := beyond(plan, approved, new(record.SoFar().Result)); len(extra) > 0 {
			return false, diags.Failure(errBeyondApproval, "The retry would do more than was approved",
				fmt.Sprintf("Its plan differs from the approved one in %s, so it was not applied. Run the command again to review it.", strings.Join(extra, ", ")))
		}
		return true, nil
	}
}

// beyond lists the addresses at which plan does anything but what is left of approved.
func beyond(plan, approved *plans.Plan, soFar *views.Result) []string {
	type object struct{ address, deposed string }
	allowed := map[object]plans.Change{}
	for _, c := range approved.Changes {
		allowed[object{c.Address, c.Deposed}] = c
	}
	extra := slices.Clone(plan.Invocations) // nothing tells which of these have run
	for _, c := range plan.Changes {
		was, found := allowed[object{c.Address, c.Deposed}]
		if !found && c.Deposed != "" {
			// The old object of a replacement is deposed once the new one exists.
			replaced := allowed[object{c.Address, ""}]
			was = plans.Change{Action: plans.Delete}
			found = replaced.CreateBeforeDestroy
		}
		if c.Action != plans.Read && (!found || !isLeftOf(was, c, soFar)) {
			extra = append(extra, c.Address)
		}
	}
	return extra
}

// isLeftOf reports whether now is all or part of the approved change, and has not been done.
func isLeftOf(approved, now plans.Change, soFar *views.Result) bool {
	done := func(action plans.Action) bool { return hasOperation(soFar.Completed, now.Address, action) }
	sameImport := !now.Importing || approved.Importing && now.ImportID == approved.ImportID
	sameMove := cmp.Or(now.PreviousAddress, approved.PreviousAddress) == approved.PreviousAddress
	if !sameImport || !sameMove || !approved.After.Allows(now.After) {
		return false
	}
	mayCreate := (approved.Action == plans.Create || approved.Action == plans.Replace) && !done(plans.Create)
	switch now.Action {
	case plans.Create:
		return mayCreate
	case plans.Replace:
		halfMade := now.Reason == "replace_because_tainted" && hasOperation(soFar.Failed, now.Address, plans.Create)
		untouched := approved.Action == plans.Replace && !done(plans.Delete) && now.CreateBeforeDestroy == approved.CreateBeforeDestroy
		return mayCreate && (halfMade || untouched)
	}
	return now.Action == approved.Action && (now.Deposed != "" || !done(now.Action))
}
