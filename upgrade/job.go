package upgrade

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/report/pump"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// setup is what all the roots of an upgrade share. It does not change once the work has begun.
type setup struct {
	Tree
	env    environ.Env
	events *pump.Pump
	estate *estate
	target command.Engine
}

func (s *setup) log(format string, args ...any) { workflow.Log(s.events, format, args...) }

func (s *setup) backendOf(host command.Host) *backend.Backend {
	folder := backend.Folder{Dir: host.Dir, Env: host.Env, Workspace: host.Workspace, OpenTofu: s.target.Name == engine.OpenTofu}
	b, problems := backend.FromConfig(folder, arguments.Backend{})
	if problems.HasErrors() {
		b, _ = backend.FromConfig(folder, arguments.Backend{Reconfigure: true}) // Init reports its problems.
	}
	return b
}

// job is the work on one workspace of a root. One goroutine has it at a time. Its steps return errors, and
// record turns one into the root's verdict.
type job struct {
	folder *survey.Folder
	Root
	setup *setup

	module *config.Module
	// followed has the environment, the workspace and the backend's settings that the root's manifest gives it.
	followed command.Host
	// givenVars are those that the root takes, and vars the same with the workspace's name in the paths.
	givenVars, vars arguments.Vars
	// others are the jobs for the root's other workspaces, once this one has found them.
	others []*job
	// isOther is set in those.
	isOther bool
	// hasState says that the workspace has been applied, and still holds something.
	hasState bool
	// settings complete the backend block as the root's last init did.
	settings map[string]any
	// lock is the lock file as the target's init left it, if that differs.
	lock rewrite
	// state is where the state is, and stateID identifies the version of it that the outcome is about.
	state   backend.StateID
	stateID string
	// private is a temporary folder for the root's plan, variables and backend settings.
	private string
	// edited says that somebody changed the root's files during this run, so no rerun may trust its outcome.
	edited   bool
	applying bool
}

// skipError says why a root is left out. That is no failure.
type skipError string

func (e skipError) Error() string { return string(e) }

const errStopped skipError = "the upgrade stopped first"

// record gives the root the verdict that an error stands for. It does nothing for nil.
func (j *job) record(err error) {
	if err == nil {
		return
	}
	if errors.Is(err, context.Canceled) && !j.applying {
		err = errStopped
	}
	if skip, ok := errors.AsType[skipError](err); ok {
		j.Verdict = Skipped
		j.Reason = string(skip)
		return
	}
	if old, ok := errors.AsType[*oldStateError](err); ok {
		j.Needs = old.needs
	}
	j.Verdict = Failed
	j.ErrorKind = diags.KindOf(err)
	var problems diags.Diagnostics
	problems.AddError(err)
	j.note(problems)
	// An error with a place in the source says more than the engine's preamble to it.
	errs := slices.DeleteFunc(slices.Clone(problems), func(d diags.Diagnostic) bool { return d.Severity != diags.SeverityError })
	placed := slices.IndexFunc(errs, func(d diags.Diagnostic) bool { return d.Range != nil })
	j.Reason = errs[max(placed, 0)].Summary
}

// note keeps diagnostics, once each: validate and plan give many of the same.
func (j *job) note(problems diags.Diagnostics) {
	seen := map[string]bool{}
	j.Diagnostics = slices.DeleteFunc(slices.Concat(j.Diagnostics, problems), func(d diags.Diagnostic) bool {
		repeated := seen[d.String()]
		seen[d.String()] = true
		return repeated
	})
}

// host gives the host that runs the target in the root itself.
func (j *job) host() command.Host {
	host := j.followed
	host.Vars = nil // they are among the job's
	host.InitDefaults.BackendConfig = nil
	host.Dir = filepath.Join(j.setup.estate.givenDir, filepath.FromSlash(j.Dir))
	host.Cwd = host.Dir
	host.Env = environ.Or(host.Env)
	host.Engine = j.setup.target.Path
	host.Workspace = cmp.Or(j.Workspace, host.Workspace)
	host.View = nil
	host.AskVariable = nil
	if host.RunsDir != "" {
		host.RunsDir = filepath.Join(host.RunsDir, "roots", filepath.FromSlash(j.Dir), j.Variant, "runs")
	}
	return host
}

func (j *job) dataDir() string { return filepath.Join(j.folder.Dir, engine.DataDir(j.host().Env)) }

func (j *job) planFile() string { return filepath.Join(j.private, shortHash(j.Workspace)+".tfplan") }

// init runs init -reconfigure, which never migrates a state.
func (j *job) init(ctx context.Context, host command.Host) error {
	args := arguments.Init{Backend: arguments.Backend{Reconfigure: true}, Vars: j.vars, State: arguments.State{NoLock: true}}
	if len(j.settings) > 0 {
		path := filepath.Join(j.private, "recorded-backend.json")
		if err := os.WriteFile(path, jsontree.Marshal(j.settings), 0o600); err != nil {
			return err
		}
		args.Backend.Config = arguments.BackendConfig{path}
	}
	if j.module.Backend != nil {
		args.Backend.Config = slices.Concat(args.Backend.Config, j.followed.InitDefaults.BackendConfig, j.setup.Args.BackendConfig)
	}
	initHost := host
	if j.setup.backendOf(host).Type == "local" {
		initHost.Workspace = engine.DefaultWorkspace // In any other, init would make its folder.
	}
	result, err := command.Init{Host: initHost, Args: args}.Run(ctx)
	statePath := j.setup.backendOf(host).StatePath // Init has recorded it, even if it failed.
	switch {
	case err == nil:
		j.note(result.Diagnostics)
	case statePath != "":
		text, _ := os.ReadFile(statePath)
		return cmp.Or(refuseOldState(text, j.setup.target), err)
	case slices.ContainsFunc(result.Diagnostics, engine.IsLegacyProviderAddress):
		// The engine gives out a remote state only as it would write it, with its own version.
		return tooOld([]string{"0.12.31", "0.13.7"}, j.setup.target, "Its providers are named as they were before 0.13. If 0.12 wrote it, begin with 0.13.7.")
	}
	return err
}

// readState gives a local state's own bytes, encrypted or not, and pulls any other. It also reports whether the state holds anything.
func (j *job) readState(ctx context.Context, host command.Host) (text []byte, hasState bool, err error) {
	pull := command.State{Host: host, Vars: j.vars}.Pull
	path := j.setup.backendOf(host).StatePath
	if path == "" {
		text, err = pull(ctx)
		return text, holdsSomething(text), err
	}
	text, err = os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	if _, unreadable := state.Read(bytes.NewReader(text)); errors.Is(unreadable, state.ErrEncrypted) {
		plain, err := pull(ctx)
		return text, holdsSomething(plain), err
	}
	return text, holdsSomething(text), err
}

// plan plans, and gives the root that plan's verdict.
func (j *job) plan(ctx context.Context, host command.Host, args arguments.Plan) error {
	var diff atomic.Value
	host.ViewTimeout = time.Hour // The view waits only for the engine.
	host.View = views.Func(func(ctx context.Context, event views.Event) error {
		if ready, ok := event.(views.PlanReady); ok && ready.Plan.HasChanges() {
			text, _ := ready.Diff(ctx) // The classification tells the same, in less detail.
			diff.Store(strings.Trim(text, "\n"))
		}
		return nil
	})
	args.Vars = j.vars
	result, err := command.Plan{Host: host, Args: args}.Run(ctx)
	if err != nil {
		return err
	}
	j.note(result.Diagnostics)
	if ran := result.Plan.Header.EngineVersion; ran != "" && ran != j.setup.target.Version {
		return diags.Failure(&diags.EngineVersionError{}, "The engine is not the target",
			fmt.Sprintf("In this folder %s ran version %s, as a version manager's shim would. Name the engine's own binary with -engine.", host.Engine, ran))
	}
	j.Plan = result.Plan
	j.Planned = result.Planned
	j.Classification = result.Plan.Classify(j.setup.Args.Noise)
	j.Verdict = Verdict(j.Classification.Verdict)
	j.Resumed = false
	j.Diff, _ = diff.Load().(string)
	return nil
}
