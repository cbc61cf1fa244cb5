package fleet

import (
	"context"
	"errors"
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

// previewPrefix begins the key of each state's latest diff.
const previewPrefix = "previews-v1/"

// preview plans a root as `tfrun all plan` does. Planned outputs may be secret, so they go by way of the store.
func (s *site) preview(ctx context.Context, j job, heartbeat *heartbeat) (outcome, error) {
	vars, err := ownVariables(ctx, s.worker, s.root, everyVariable)
	if err != nil {
		return outcome{}, err
	}
	lenders, err := s.lenders(ctx, j)
	if err != nil {
		return outcome{}, err
	}
	diff := make(chan string, 1)
	host := s.host
	host.View = diffKeeper{views.PerRoot(func(views.RootStarted) views.View { return s.host.View }), diff}
	root := s.root
	root.Name = nameOf(s.root)

	result, forecast, err := all.Preview{Host: host, Root: root, Vars: vars, Lenders: lenders}.Run(ctx)
	planned := result.Roots[0]
	if planned.Result == nil {
		return failure(err), nil
	}
	out := outcomeOf(*planned.Result, nil)
	out.Provisional = planned.Provisional
	if planned.Provisional {
		out.Diagnostics.Warn("The plan is provisional", clip(planned.Note, maxDetailBytes))
	}
	if err != nil {
		return out, nil
	}
	if err := s.checkStateIsKept(heartbeat); err != nil {
		return out, err
	}
	if planned.Plan != nil {
		out.Drift = len(planned.Plan.Drift)
	}
	store := s.worker.options.Store
	if len(diff) > 0 {
		text := []byte(<-diff)
		out.Plan = &Plan{Key: previewPrefix + stateKey(s.root), DiffSHA256: hashOf(text)}
		err = store.WriteAll(ctx, out.Plan.Key+diffSuffix, text, nil)
	}
	return out, errors.Join(err, store.WriteAll(ctx, j.Forecasts+stateKey(s.root), forecast, nil))
}

func (s *site) lenders(ctx context.Context, j job) (lenders map[string]all.Lender, err error) {
	lenders = map[string]all.Lender{}
	for _, name := range sortedKeys(j.Lenders) {
		other := j.Lenders[name]
		lender := all.Lender{Root: other}
		if !other.ReadOnly {
			lender.Forecast, err = s.worker.options.Store.ReadAll(ctx, j.Forecasts+stateKey(other))
		} else if s.needsStateOf(name) {
			lender.Stored, err = s.outputsOf(ctx, other)
		}
		if err != nil {
			return nil, err
		}
		lenders[name] = lender
	}
	return lenders, nil
}

// needsStateOf reports whether tfrun must read a lender's state: for an input, or to mask what the engine reads there.
func (s *site) needsStateOf(lender string) bool {
	for _, input := range s.root.Inputs {
		if input.Root == lender {
			return true
		}
	}
	return slices.ContainsFunc(s.root.RemoteStates, func(state roots.RemoteState) bool { return state.Root == lender && state.Sensitive })
}

// diffKeeper takes the diff of the first plan, and passes every event on.
type diffKeeper struct {
	next views.View
	diff chan<- string
}

func (diffKeeper) ShowsDiff() bool { return true }

func (k diffKeeper) Render(ctx context.Context, event views.Event) error {
	if ready, ok := event.(views.PlanReady); ok {
		text, err := ready.Diff(ctx)
		if err != nil { // as for a provisional plan, whose diff has made-up values
			text = views.DigestText(ready.Plan.Digest(), true)
		}
		if len(k.diff) == 0 {
			k.diff <- text
		}
	}
	return k.next.Render(ctx, event)
}

// discardForecasts deletes what a preview's roots have passed on, even after a cancel.
func discardForecasts(ctx workflow.Context, options Options) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: options.HeartbeatTimeout,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: maxTries},
	})
	if err := workflow.ExecuteActivity(ctx, discardActivity).Get(ctx, nil); err != nil {
		workflow.GetLogger(ctx).Warn("The planned outputs were not deleted from the store", "Error", err)
	}
}
