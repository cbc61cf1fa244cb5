// Package rebuild makes the state that a killed apply would have saved, from its log of operations.
//
// Dependencies, sensitive marks, moves, imports and outputs are the engine's work, so the engine does it:
// it applies the same plan again, without provisioners, to a file of its own. Each finished operation
// gets its logged answer, and every other one fails. No provider is asked to change anything.
package rebuild

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/project/provisioners"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/provider/oplog"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Rebuilder rebuilds states in one folder.
type Rebuilder struct {
	Folder step.Folder
	// Plan is the log's, as it is to be applied in that folder.
	Plan *planfile.File
	// Variables gives the ephemeral ones, which no plan holds.
	Variables *inputs.Variables
	// Broker may be nil if the plan needs no provider.
	Broker provider.Source
}

// Rebuilt is a state that has been rebuilt.
type Rebuilt struct {
	// Repair has what was restored, what is tainted, and what is unknown.
	views.Repair
	// Prior is the text of the state that the apply started from.
	Prior []byte

	prior, state *stateFile
	account      *account
}

// Rebuild changes nothing outside the run's private folder.
func (r Rebuilder) Rebuild(ctx context.Context, log *oplog.Log) (*Rebuilt, error) {
	plan := r.Plan
	changes, changesErr := plan.Changes()
	sources, sourcesErr := plan.AllSources()
	priorText, priorErr := plan.PriorState()
	if err := cmp.Or(changesErr, sourcesErr, priorErr); err != nil {
		return nil, err
	}
	edited, onCreate, err := provisioners.Remove(sources)
	if err != nil {
		return nil, err
	}
	done, err := accountFor(log, changes, onCreate)
	if err != nil {
		return nil, err
	}
	// Under this name a later run waits for its engine, as for a step's.
	dir, err := os.MkdirTemp(r.Folder.Private, "step-replay-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	states := filepath.Join(dir, "states") // the one part of dir that the engine may write
	if err := os.Mkdir(states, 0o700); err != nil {
		return nil, err
	}
	replay := planfile.Replay{StatePath: filepath.Join(states, engine.StateFileName), WorkspacesDir: states, Sources: edited, Edit: done.forReplay}
	answers := newAnswers(done, slices.ContainsFunc(sources, needsConfiguredProviders))
	defer answers.tail.Close()
	text, problems, err := r.replay(ctx, plan, replay, answers)
	if err != nil {
		return nil, err
	}
	rebuilt := &Rebuilt{Repair: done.repair(), Prior: priorText, account: done}
	rebuilt.prior, priorErr = parseState(priorText)
	rebuilt.state, err = parseState(text)
	if err := cmp.Or(priorErr, err); err != nil {
		return nil, err
	}
	if lacking := done.lackingFrom(answers.events()); lacking != "" || len(text) == 0 {
		return nil, errors.Join(fmt.Errorf("the engine did not get as far as %s", cmp.Or(lacking, "a state")), problems)
	}
	return rebuilt, cmp.Or(rebuilt.checkNothingLost(), rebuilt.mendBuiltIns(answers.events()))
}

// needsConfiguredProviders reports whether a file may open an ephemeral resource or call a provider's function.
// Neither is in the log: the first gives secrets that no file may keep.
func needsConfiguredProviders(source planfile.Source) bool {
	return bytes.Contains(source.Text, []byte("ephemeral.")) || bytes.Contains(source.Text, []byte("provider::"))
}

// replay returns the state that the engine saves, and those of its errors that tfrun has not caused.
func (r Rebuilder) replay(ctx context.Context, plan *planfile.File, replay planfile.Replay, answers *answers) (state []byte, problems, err error) {
	dir := filepath.Dir(replay.WorkspacesDir)
	edited, err := plan.ForReplay(replay)
	if err != nil {
		return nil, nil, err
	}
	file, err := edited.SaveAs(filepath.Join(dir, "replay.tfplan"))
	if err != nil {
		return nil, nil, err
	}
	folder := r.Folder
	folder.VarFiles, err = r.variableFiles(plan).Write(dir, "vars")
	if err != nil {
		return nil, nil, err
	}
	call := folder.Call(folder.ApplyInTurn(file))
	call.Writes = []string{replay.WorkspacesDir}
	if folder.Project.Encrypted() && !folder.Engine.Has(engine.VariablesBesidePlan) {
		call.Env = append(call.Env, r.Variables.AsEnvironment()...)
	}
	session, err := r.serve(ctx, plan, file, call.Environment(), answers)
	if err != nil {
		return nil, nil, err
	}
	// This data directory has no providers, so the engine can start none of its own.
	call.Env = call.Env.With(engine.EnvDataDir, filepath.Join(dir, "data")).With(engine.EnvWorkspace, plan.Workspace).With(engine.EnvReattach, "")
	if session != nil {
		defer session.Close(ctx, true, nil)
		for _, endpoint := range session.Endpoints() {
			call.Attach(endpoint)
		}
	}
	outcome, err := run(ctx, folder.Engine, call, dir, answers)
	if err != nil {
		return nil, nil, err
	}
	if plan.Workspace != engine.DefaultWorkspace {
		replay.StatePath = filepath.Join(replay.WorkspacesDir, plan.Workspace, engine.StateFileName)
	}
	state, _ = files.Bounds{files.Physical(replay.WorkspacesDir)}.ReadFile(replay.StatePath) // the problems say why there is none
	state, err = folder.Unseal(ctx, state)
	return state, foreignErrors(outcome.Diagnose(folder.Place())), err
}

// variableFiles has the host's variables, and over them the plan's own, with which some engines compare them.
func (r Rebuilder) variableFiles(plan *planfile.File) inputs.Files {
	planned := plan.Variables()
	maps.DeleteFunc(planned, func(name string, _ json.RawMessage) bool {
		declared := r.Folder.Project.Root.Variables[name]
		given := r.Variables.Given[name] || r.Variables.Ambient[name] && r.Folder.Engine.Has(engine.ComparesAmbientVariables)
		return declared == nil || declared.Ephemeral || !given
	})
	return r.Variables.Files.WithValues(planned)
}

// serve returns nil for a plan that has no providers.
func (r Rebuilder) serve(ctx context.Context, plan *planfile.File, file *planfile.Lazy, env environ.Env, answers *answers) (provider.Session, error) {
	locks, err := config.ParseLocks(plan.LockFile)
	if err != nil || len(locks) == 0 {
		return nil, err
	}
	if r.Broker == nil {
		return nil, errors.New("it takes a broker, and the host has none")
	}
	snapshot := *r.Folder.Project
	snapshot.Locks = locks
	session, err := r.Broker.Serve(ctx, provider.Request{
		Step: engine.Apply, Project: &snapshot, Plan: file, Env: r.Folder.Engine.Wrapper.Apply(env),
		Wrapper: r.Folder.Engine.Wrapper, Site: r.Folder.Engine.Site, Intercept: answers.intercept, Replay: true,
	})
	if session == nil && err == nil {
		err = errors.New("the host's broker serves no providers")
	}
	return session, err
}

func run(ctx context.Context, e *engine.Engine, call engine.Call, dir string, answers *answers) (*engine.Outcome, error) {
	process, err := engine.NewProcess(dir, 0)
	if err != nil {
		return nil, err
	}
	answers.tail = oplog.Tail{Path: process.StreamPath()}
	if err := process.Start(e, call); err != nil {
		return nil, err
	}
	defer process.StopWhen(ctx.Done(), ctx.Done())()
	stream := engine.Stream{Step: engine.Apply}
	exit := process.Follow(nil, func(offset int64, line []byte) { stream.Read(offset, line) })
	outcome := stream.End(exit, process.Stderr(), plans.Summary{})
	if outcome.Killed() && ctx.Err() == nil {
		return nil, fmt.Errorf("the engine was killed: %s", strings.TrimSpace(engine.Tail(outcome.Stderr)))
	}
	return outcome, ctx.Err()
}

func foreignErrors(problems diags.Diagnostics) error {
	return slices.DeleteFunc(problems, func(d diags.Diagnostic) bool {
		return d.Severity != diags.SeverityError || strings.Contains(d.Summary+d.Detail, unfinished)
	}).Err()
}
