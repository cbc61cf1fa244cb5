package all

import (
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
	"github.com/tfrun-sdk/tfrun/roots"
)

// Options holds what every command over many roots takes. Paths are relative to the Host's Dir.
type Options struct {
	roots.Filter
	// Jobs is how many roots run at once. Zero means four.
	Jobs int
	// Vars wins over the manifests. A value goes to each root that declares its
	// variable, and a file to every root.
	Vars arguments.Vars

	// The rest are as for one root.

	NoRefresh, MinimalRefresh bool
	RefreshOnly               bool
	Parallelism               int
	NoLock                    bool
	LockTimeout               time.Duration
	Noise                     arguments.Noise
	View                      arguments.View
}

// PlanArgs holds the options of a [Plan].
type PlanArgs struct {
	Options
	// Destroy plans to remove everything.
	Destroy bool
	// OutDir is a folder to save the plans in, for [ApplyArgs.PlanDir].
	OutDir string
	// DetailedExitCode makes the result's exit code 2 when any root has changes or drift.
	DetailedExitCode bool
}

// ApplyArgs holds the options of an [Apply] or a [Destroy].
type ApplyArgs struct {
	Options
	// AutoApprove applies whatever is planned.
	AutoApprove bool
	// PlanDir is an earlier plan's OutDir. Giving it selects its roots, and approves its plans.
	PlanDir string
	// Partial applies a PlanDir as far as its approval goes, though a root is known to need another and there is no approver.
	Partial bool
	// RunID names the command. Repeating it with the same id carries on, and applies nothing twice.
	RunID string
}

func jobsFlag(jobs *int) arguments.Flag {
	return arguments.Flag{Name: "jobs", Argument: "N", Value: flagvalue.Positive(jobs), Help: "Run at most N roots at once. The default is 4."}
}

// Flags declares the group's flags.
func (o *Options) Flags() []arguments.Flag {
	var single arguments.Plan
	// like declares a flag of one root's plan, bound to another field.
	like := func(name string, value flagvalue.Value) arguments.Flag {
		flags := single.Flags()
		f := flags[slices.IndexFunc(flags, func(f arguments.Flag) bool { return f.Name == name })]
		f.Value = value
		return f
	}
	return slices.Concat(o.Filter.Flags(), []arguments.Flag{
		jobsFlag(&o.Jobs),
		like("refresh", flagvalue.Not(&o.NoRefresh)),
		like("refresh-only", flagvalue.Bool(&o.RefreshOnly)),
		like("minimal-refresh", flagvalue.Bool(&o.MinimalRefresh)),
		like("parallelism", flagvalue.Positive(&o.Parallelism)),
		like("lock", flagvalue.Not(&o.NoLock)),
		like("lock-timeout", flagvalue.Duration(&o.LockTimeout)),
	}, o.Vars.Flags(), o.Noise.Flags(), o.View.Flags())
}

// Flags declares the command's flags. Its operands are Dirs.
func (a *PlanArgs) Flags() []arguments.Flag {
	return append(a.Options.Flags(),
		arguments.Flag{Name: "destroy", Value: flagvalue.Bool(&a.Destroy), Help: "Plan to destroy everything in the roots' states."},
		arguments.Flag{Name: "out-dir", Argument: "DIR", Value: flagvalue.String(&a.OutDir), Help: "Save the plans in this folder, for apply to take."},
		arguments.Flag{Name: "detailed-exitcode", Value: flagvalue.Bool(&a.DetailedExitCode), Help: "Exit with 2 when any root has changes or drift."},
	)
}

// Flags declares the command's flags. Its operands are Dirs, or else the PlanDir.
func (a *ApplyArgs) Flags() []arguments.Flag {
	return append(a.Options.Flags(),
		arguments.Flag{Name: "auto-approve", Value: flagvalue.Bool(&a.AutoApprove), Help: "Apply without asking, also what has to be planned again."},
		arguments.Flag{Name: "out-dir", Argument: "DIR", Value: flagvalue.String(&a.PlanDir), Help: "Apply the plans that plan saved in this folder."},
		arguments.Flag{Name: "partial", Value: flagvalue.Bool(&a.Partial), Help: "Apply saved plans as far as they go, though a root will need approval again."},
		arguments.Flag{Name: "run-id", Argument: "ID", Value: flagvalue.String(&a.RunID), Help: "Name the command. The same command with the same id carries on where it stopped."},
	)
}

// Validate reports every mistake that can be seen without the repository.
func (o Options) Validate() diags.Diagnostics {
	problems := o.forPlan(false, o.Vars).Validate()
	if o.Jobs < 0 {
		problems.AddError(report.InvalidArguments("Invalid value for -jobs", "The -jobs flag needs a whole number above zero."))
	}
	return problems
}

// Validate reports every mistake that can be seen without the repository.
func (a ApplyArgs) Validate() diags.Diagnostics {
	problems := append(a.Options.Validate(), arguments.Plan{RunID: a.RunID}.Validate()...)
	if len(a.RunID) > maxRunID {
		problems.AddError(report.InvalidArguments("Invalid run id", "The id of a command over many roots has at most %d characters.", maxRunID))
	}
	if a.PlanDir != "" && (len(a.Dirs)+len(a.Exclude) > 0 || a.ChangedSince+a.Variant != "") {
		problems.AddError(report.InvalidArguments("Cannot select roots beside saved plans", "The folder of plans says which roots are applied. Select them when you plan."))
	}
	return problems
}

// forPlan gives the arguments of one root's plan.
func (o Options) forPlan(destroy bool, vars arguments.Vars) arguments.Plan {
	return arguments.Plan{
		Operation: arguments.Operation{Destroy: destroy, RefreshOnly: o.RefreshOnly, NoRefresh: o.NoRefresh, MinimalRefresh: o.MinimalRefresh, Parallelism: o.Parallelism},
		State:     arguments.State{NoLock: o.NoLock, LockTimeout: o.LockTimeout},
		Vars:      vars,
		Noise:     o.Noise,
		View:      o.View,
	}
}

// forApply gives the arguments of one root's apply: of the plan in that file, or for no file of a new one.
func (o Options) forApply(planFile string, vars arguments.Vars) arguments.Apply {
	plan := o.forPlan(false, vars)
	if planFile != "" {
		plan.Operation = arguments.Operation{Parallelism: o.Parallelism}
	}
	return arguments.Apply{Operation: plan.Operation, State: plan.State, Vars: vars, Noise: o.Noise, View: o.View, PlanFile: planFile, AutoApprove: true}
}
