package all

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

// Result is what a command did. It is never nil. Its own fields sum up the roots'.
type Result struct {
	views.Result
	// Roots holds the selected roots, each after those that it depends on.
	Roots []Root `json:"roots"`
	// Deleted names the roots that ChangedSince found to be gone. Their objects still exist.
	Deleted []string `json:"deleted,omitempty"`
}

// Root is how one root has fared.
type Root struct {
	views.RootResult
	// Plan is the root's latest plan, or nil if it has none that can be read.
	Plan *plans.Plan `json:"-"`
	// Stdout and Stderr are what the engine printed under [Exec], with the secrets masked.
	Stdout string `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
}

// SecretSource looks up a secret that a manifest names. Nil means the variable
// TFRUN_SECRET_NAME of the Host's environment. No engine sees those variables.
type SecretSource func(ctx context.Context, name string) (string, error)

// Approver decides on all the plans that have changes. It is asked again about any root that
// had to be planned again, and came out with more than the values that were not known. It can give a reason with [command.Decline].
type Approver func(ctx context.Context, planned []Root) (bool, error)

// Each approves when an approver of one root, such as those of package approve, accepts every plan.
func Each(approve command.Approver) Approver {
	return func(ctx context.Context, planned []Root) (bool, error) {
		for _, root := range planned {
			if root.Plan == nil {
				return false, command.Decline("The plan of " + root.Name + " cannot be read.")
			}
			if approved, err := approve(ctx, root.Plan); !approved || err != nil {
				return false, err
			}
		}
		return true, nil
	}
}

// List finds the roots and selects among them, as the other commands do. It runs an engine only to list workspaces.
type List struct {
	Host   command.Host
	Filter roots.Filter
	// Vars can tell which state a terraform_remote_state block reads.
	Vars arguments.Vars
}

// Run selects. It sends the view nothing: the warnings are in the selection.
func (c List) Run(ctx context.Context) (roots.Selection, error) {
	if err := workflow.CheckHost(c.Host.Launch, c.Host.Store); err != nil {
		return roots.Selection{}, err
	}
	query := roots.Query{
		Dir: c.Host.Dir, Filter: c.Filter, Env: c.Host.Env, Workspace: c.Host.Workspace,
		BackendConfig: c.Host.InitDefaults.BackendConfig, Vars: withFilesIn(folderOf(c.Host), c.Vars), Workspaces: WorkspacesOf(c.Host),
	}
	return query.Select(ctx)
}

// Plan plans each root with the planned outputs of the roots before it, and changes nothing.
type Plan struct {
	Host   command.Host
	Args   PlanArgs
	Secret SecretSource
}

// Run plans.
func (c Plan) Run(ctx context.Context) (*Result, error) {
	s := newSession(ctx, "plan", c.Host, c.Args.Options, c.Secret)
	s.destroy = c.Args.Destroy
	s.detailedExitCode = c.Args.DetailedExitCode
	return s.finish(ctx, plan(ctx, s, c.Args))
}

// Apply plans every root, asks once, and applies each approved plan after those of the roots that
// it depends on. With no Approve, no AutoApprove and no PlanDir it changes nothing, and ends as declined.
type Apply struct {
	Host    command.Host
	Args    ApplyArgs
	Approve Approver
	Secret  SecretSource
}

// Run applies.
func (c Apply) Run(ctx context.Context) (*Result, error) {
	s := newSession(ctx, "apply", c.Host, c.Args.Options, c.Secret)
	return s.finish(ctx, apply(ctx, s, c.Args, c.Approve))
}

// Destroy is an [Apply] that removes everything, each root before those that it depends on. It takes no PlanDir.
type Destroy Apply

// Run destroys.
func (c Destroy) Run(ctx context.Context) (*Result, error) {
	s := newSession(ctx, "destroy", c.Host, c.Args.Options, c.Secret)
	s.destroy = true
	if c.Args.PlanDir != "" {
		return s.finish(ctx, report.InvalidArguments("Cannot destroy with saved plans",
			"Saved plans do what they were made to do. Make them with `all plan -destroy -out-dir=DIR`, and apply that."))
	}
	return s.finish(ctx, apply(ctx, s, c.Args, c.Approve))
}
