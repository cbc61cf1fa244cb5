package fleet

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

var errWorkerLeft = errors.New("the worker stopped, or lost touch with the server")

type applyTask struct {
	job
	Plan   Plan   `json:"plan"`
	Commit string `json:"commit,omitempty"`
	RunID  string `json:"run_id"`
	// Cancel makes an attach interrupt the run.
	Cancel bool `json:"cancel,omitempty"`
}

func (t applyTask) outcomeOf(result *command.Result) outcome {
	if t.Options.Operation == Destroy || result.Status != views.Succeeded {
		return outcomeOf(result.Result, nil)
	}
	return outcomeOf(result.Result, t.Root.Publish)
}

// runDetached runs work under a context that only the workflow's cancel ends. When the
// activity must end for any other reason, the work goes on without it.
func (w *Worker) runDetached(ctx context.Context, root Root, work func(context.Context, *site) (outcome, error)) (outcome, error) {
	heartbeat, stop := startHeartbeat(ctx)
	defer stop()
	s, err := newSite(w, root, heartbeat)
	if err != nil {
		return outcome{}, err
	}

	var out outcome
	workCtx, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer interrupt()
		out, err = work(workCtx, s)
		out, err = s.close(workCtx, out, err)
	}()
	leave := func() (outcome, error) {
		progress, _ := heartbeat.read()
		return outcome{}, temporal.NewApplicationError(errWorkerLeft.Error(), "worker_left", progress)
	}
	for ended := ctx.Done(); ; ended = nil {
		select {
		case <-done:
			return out, err
		case <-activity.GetWorkerStopChannel(ctx):
			return leave()
		case <-ended:
			if !cancelRequested(ctx) {
				return leave()
			}
			interrupt()
		}
	}
}

func (w *Worker) apply(activityCtx context.Context, task applyTask) (outcome, error) {
	root := task.Root
	root.Ref = task.Commit
	return w.runDetached(activityCtx, root, func(ctx context.Context, s *site) (outcome, error) {
		// Until the claim another worker can take over, so these steps end with the activity.
		args, err := s.prepareApply(activityCtx, task)
		if err == nil {
			err = w.claim(activityCtx, task.RunID)
		}
		if err != nil && activityCtx.Err() != nil {
			err = errWorkerLeft
		}
		if err != nil {
			return outcome{}, err
		}
		result, _ := command.Apply{Host: s.host, Args: args}.Run(ctx)
		return task.outcomeOf(result), nil
	})
}

func (s *site) prepareApply(ctx context.Context, task applyTask) (arguments.Apply, error) {
	args := arguments.Apply{PlanFile: s.scratch("plan"), RunID: task.RunID}
	if _, err := s.open(ctx); err != nil {
		return args, err
	}
	file, err := readChecked(ctx, s.worker.options.Store, task.Plan.Key, task.Plan.SHA256)
	if err != nil {
		return args, err
	}
	if err := os.WriteFile(args.PlanFile, file, 0o600); err != nil {
		return args, err
	}
	header, err := plans.ReadHeader(args.PlanFile)
	if err != nil {
		return args, err
	}
	if header.BundleDigest != "" {
		args.Backend.Config = s.root.BackendConfig
	}
	if header.BundleDigest != "" && s.root.Git != "" {
		args.BundleTop = s.scratch("checkout")
	}
	args.Vars, err = s.variables(ctx, task.Lenders, notSaved(header))
	if err == nil {
		err = s.maskRemoteStates(ctx, task.Lenders)
	}
	// An encrypted plan cannot say what its backend is.
	if err == nil && header.Encrypted && len(s.root.BackendConfig) > 0 {
		setup := arguments.Init{Vars: args.Vars, Backend: arguments.Backend{Config: s.root.BackendConfig}}
		_, err = command.Init{Host: s.quietHost(), Args: setup}.Run(ctx)
	}
	return args, err
}

func (w *Worker) claim(ctx context.Context, runID string) error {
	execution := activity.GetInfo(ctx).WorkflowExecution
	handle, err := w.client.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
		WorkflowID: execution.ID, RunID: execution.RunID, UpdateName: claimUpdate,
		Args: []any{claim{RunID: runID, Machine: w.machine}}, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err != nil {
		return err
	}
	return handle.Get(ctx, nil)
}

// attach follows an apply that this machine claimed. It never starts one.
func (w *Worker) attach(ctx context.Context, task applyTask) (outcome, error) {
	return w.runDetached(ctx, task.Root, func(ctx context.Context, s *site) (outcome, error) {
		runCtx, interrupt := context.WithCancel(ctx)
		defer interrupt()
		if task.Cancel {
			interrupt()
		}
		begun, err := s.awaitJournal(context.WithoutCancel(ctx), task.RunID)
		if err != nil {
			return outcome{}, err
		}
		if begun {
			result, _ := command.Attach{Host: s.host, ID: task.RunID}.Run(runCtx)
			// A run whose host died before the apply step ends as cancelled.
			if out := task.outcomeOf(result); out.Status != views.Cancelled || out.Touched || out.Kind != "" || runCtx.Err() != nil {
				return out, nil
			}
		}
		if runCtx.Err() != nil {
			return failure(context.Canceled), nil
		}
		out := failure(refusal(nil, "The worker died before the apply began", "Nothing was changed."))
		out.NotBegun = true
		return out, nil
	})
}

// awaitJournal reports whether a claimed apply has a journal. The claimant may be
// alive and about to make one, so there is none only once it has left the site.
func (s *site) awaitJournal(ctx context.Context, runID string) (bool, error) {
	for ; ; time.Sleep(pollInterval) {
		siteIsFree, err := s.lock.TryLock()
		if err != nil {
			return false, err
		}
		runs, err := command.Runs{Host: s.host}.Run(ctx)
		if slices.ContainsFunc(runs, func(run command.RunInfo) bool { return run.ID == runID }) {
			return true, nil
		}
		if siteIsFree || err != nil {
			return false, err
		}
	}
}
