package fleet

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

type planTask struct {
	job
	// Review says that somebody will want the diff.
	Review bool `json:"review,omitempty"`
}

// plan changes nothing, so any end of its context may interrupt it.
func (w *Worker) plan(ctx context.Context, task planTask) (outcome, error) {
	heartbeat, stop := startHeartbeat(ctx)
	defer stop()
	s, err := newSite(w, task.Root, heartbeat)
	if err != nil {
		return outcome{}, err
	}
	out, err := s.plan(ctx, task, heartbeat)
	out, err = s.close(ctx, out, err)
	if ctx.Err() != nil && !cancelRequested(ctx) {
		return outcome{}, errWorkerLeft
	}
	return out, err
}

func (s *site) plan(ctx context.Context, task planTask, heartbeat *heartbeat) (outcome, error) {
	commit, err := s.open(ctx)
	if err != nil {
		return outcome{}, err
	}
	s.host.GuardDefaultWorkspace = task.Options.Operation != Destroy
	if task.Options.Operation == Preview {
		out, err := s.preview(ctx, task.job, heartbeat)
		out.Commit = commit
		return out, err
	}
	args := arguments.Plan{Backend: arguments.Backend{Config: s.root.BackendConfig}}
	args.Operation.Destroy = task.Options.Operation == Destroy
	args.Vars, err = s.variables(ctx, task.Lenders, everyVariable)
	if err != nil {
		// A destroy that is run again finds the lenders gone, and needs nothing of them.
		if args.Operation.Destroy && errors.Is(err, errNoOutput) && s.isEmpty(ctx, args.Backend) {
			return outcome{Status: views.Succeeded, Commit: commit}, nil
		}
		return outcome{}, err
	}
	if err := s.maskRemoteStates(ctx, task.Lenders); err != nil {
		return outcome{}, err
	}
	if task.Options.Operation != Drift {
		args.Out = s.scratch("plan")
		args.Bundle = args.Out
	}

	result, err := command.Plan{Host: s.host, Args: args}.Run(ctx)
	out := outcomeOf(result.Result, nil)
	out.Commit = commit
	if err != nil {
		return out, nil
	}
	if err := s.checkStateIsKept(heartbeat); err != nil {
		return out, err
	}
	if result.Plan != nil {
		out.Drift = len(result.Plan.Drift)
	}
	switch {
	case args.Out == "":
		return out, nil
	case !out.Changed && len(s.root.Publish) > 0 && !args.Operation.Destroy:
		current, err := command.Output{Host: s.quietHost(), Args: arguments.Output{Vars: args.Vars}}.Run(ctx)
		out.publish(current.Outputs, s.root.Publish)
		return out, err
	case !out.Changed:
		return out, nil
	}
	file, err := os.ReadFile(args.Out)
	if err != nil {
		return out, err
	}
	var diff strings.Builder
	if task.Review {
		// A command of its own, since a view may miss the diff behind a slow one of the host's.
		header, err := plans.ReadHeader(args.Out)
		if err != nil {
			return out, err
		}
		wanted := notSaved(header)
		vars := slices.DeleteFunc(args.Vars, func(v arguments.Var) bool { return !wanted(v.Name) })
		if _, err := (command.Show{Host: s.quietHost(), Args: arguments.Show{Path: args.Out, Vars: vars}}).Print(ctx, &diff); err != nil {
			return out, err
		}
	}
	out.Plan, err = storePlan(ctx, s.worker, file, diff.String())
	return out, err
}

func (s *site) quietHost() command.Host {
	host := s.host
	host.View = nil
	return host
}

func (s *site) isEmpty(ctx context.Context, settings arguments.Backend) bool {
	vars, err := ownVariables(ctx, s.worker, s.root, everyVariable)
	if err != nil {
		return false
	}
	current, err := command.State{Host: s.quietHost(), Backend: settings, Vars: vars}.Run(ctx)
	return err == nil && len(current.Instances()) == 0
}

func (s *site) checkStateIsKept(heartbeat *heartbeat) error {
	if _, openTofu := heartbeat.read(); s.root.Git != "" && s.keepsStateInCheckout(openTofu) {
		return refusal(&diags.InvalidConfigError{}, "The state would be lost",
			"A root from git runs in a checkout that is then deleted, and this one keeps its state there. Give it a backend that every worker reaches.")
	}
	return nil
}

// keepsStateInCheckout counts all of the work folder, which a relative path may reach.
func (s *site) keepsStateInCheckout(openTofu bool) bool {
	folder := backend.Folder{Dir: s.host.Dir, Env: s.host.Env, Workspace: s.host.Workspace, OpenTofu: openTofu}
	found, _ := backend.FromConfig(folder, arguments.Backend{}) // the plan has shown that it is sound
	relative, err := filepath.Rel(s.worker.options.WorkDir, found.StatePath)
	return found.StatePath != "" && err == nil && filepath.IsLocal(relative)
}
