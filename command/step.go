package command

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/views"
)

// contentionLimit bounds the retries of a step whose backend is briefly busy.
const contentionLimit = 15 * time.Second

// step runs the engine to its end. A try that failed before it changed anything,
// for a reason that tfrun can cure, is made again and never shown.
func (r *run) step(ctx context.Context, name string, args []string) *outcome {
	for began := time.Now(); ; {
		out, redo := r.startStep(ctx, name, args)
		switch {
		case ctx.Err() != nil || out.killed() || out.changedSomething:
		case name == "plan" && r.goPlain(name, redo):
			continue
		case name != "init" && r.reinit != nil && engine.NeedsInit(out.problems):
			if out.abandoned = !r.initAgain(ctx); !out.abandoned {
				continue
			}
		case engine.Contended(out.problems) && time.Since(began) < contentionLimit:
			select {
			case <-ctx.Done():
			case <-time.After(rand.N(400 * time.Millisecond)):
			}
			continue
		}
		if redo != "" && name == "plan" && out.succeeded() {
			// Cancelled before a doubtful plan could be made again.
			return &outcome{step: name, exit: engine.Exit{Known: true, Code: 1, Interrupted: true}}
		}
		return out
	}
}

// initAgain runs the init that the folder turned out to need, once.
func (r *run) initAgain(ctx context.Context) bool {
	reinit := r.reinit
	r.reinit = nil
	r.log("Initialising, because the engine asks for it.")
	return reinit(ctx)
}

func (r *run) stepDir() string { return filepath.Join(r.private, fmt.Sprint("step-", r.Step.Number)) }

func (r *run) startStep(ctx context.Context, name string, args []string) (out *outcome, redo string) {
	notStarted := func(err error) (*outcome, string) {
		r.check(err)
		return &outcome{step: name, abandoned: true}, ""
	}
	if ctx.Err() != nil {
		return notStarted(ctx.Err())
	}
	served, err := r.serve(ctx, name, r.PlanFile)
	if err != nil {
		return notStarted(err)
	}
	r.Step = stepMemo{
		Name: name, Number: r.Step.Number + 1, Started: time.Now(),
		Unlocked: slices.Contains(args, "-lock=false"), Hosted: served.hosted(), Announced: r.Step.Announced,
	}
	if !r.owesPlan() {
		r.emit(views.StepStarted{Step: name})
	}
	var process *engine.Process
	if err = r.saveMemo(); err == nil {
		process, err = r.Engine.Start(r.stepDir(), r.call(served.env, args))
	}
	if err != nil {
		served.close(ctx, ProviderOutcome{})
		return notStarted(err)
	}
	out = r.follow(ctx, process, nil)
	return out, served.close(ctx, ProviderOutcome{Succeeded: out.succeeded(), Diagnostics: out.problems})
}

// owesPlan reports whether the step is an apply that has been started ahead of its plan's event.
func (r *run) owesPlan() bool { return r.Unread && r.Step.Name == "apply" && !r.applying }

// follow turns a process's stream into events until it ends, and passes a cancel
// on. The recorded offsets are those whose events another host has sent already.
func (r *run) follow(ctx context.Context, process *engine.Process, recorded map[int64]bool) *outcome {
	ended, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		select {
		case <-ended:
			return
		case <-ctx.Done():
			process.Interrupt()
		}
		select {
		case <-ended:
		case <-r.force:
			process.Force(ended)
		}
	}()
	if r.owesPlan() {
		r.readPlanBeside(ctx)
		r.emit(views.StepStarted{Step: r.Step.Name})
		clear(recorded) // they were the plan step's
	}
	out := &outcome{step: r.Step.Name, recorded: recorded, unfinished: map[string]int{}, errored: map[string]bool{}, streamPath: process.StreamPath()}
	out.exit = process.Follow(r.leave, func(offset int64, line []byte) { r.translate(out, offset, line) })
	close(ended)
	if <-stopped; out.exit.Running {
		return out
	}

	out.stderr = engine.StripColour(process.Stderr())
	boxed, _ := engine.ParseText(out.boxed.String())
	out.problems.Add(boxed...)
	if out.killed() {
		process.EndOrphans()
	} else if !out.problems.HasErrors() || out.step == "init" {
		failed := out.exit.Known && !out.succeeded() && !out.cancelled()
		if out.step == "init" && !out.exit.Known {
			failed = out.stderr != ""
		}
		out.problems.Add(engine.TextProblems(out.stderr, failed)...)
	}
	return out
}

// publish sends what a step held back, says how it ended, and returns whether it succeeded.
func (r *run) publish(ctx context.Context, out *outcome) bool {
	if out.abandoned {
		return false
	}
	sendHeld := func() {
		for _, h := range out.held {
			if !out.recorded[h.offset] {
				r.send(h.offset, h.event)
			}
		}
	}
	// In the engine's order: a plan's changes and then its warnings, but an apply's
	// warnings and then its count.
	if out.step == "plan" {
		sendHeld()
	} else {
		defer sendHeld()
	}
	unknown := r.classify(out.problems, engine.Failure{Applying: out.step == "apply", Resources: out.failedResources()}, out.exit.Code, out.stderr)
	ok := out.succeeded()
	switch {
	case out.killed():
		out.problems.Add(r.killedDiagnostic(ctx, out))
	case !ok && !out.cancelled() && !out.problems.HasErrors():
		out.problems.Fail(unknown, "The engine failed without saying why", fmt.Sprintf("Its exit status was %d.", out.exit.Code))
	}
	if !ok && out.cancelled() {
		for i, d := range out.problems {
			if errors.Is(d.Cause, unknown) {
				out.problems[i].Cause = nil // such as "execution halted": the cancel itself
			}
		}
		out.problems.Add(cancellation(ctx.Err()))
	}
	return r.report(out.problems...) && ok
}

// classify gives the errors their typed causes, and returns the one for those that fit none.
func (r *run) classify(problems diags.Diagnostics, f engine.Failure, code int, stderr string) *diags.UnknownError {
	for i, d := range problems {
		problems[i].Address = r.secrets.Address(d.Address)
	}
	f.Backend, f.Unknown = r.Backend.Type, &diags.UnknownError{ExitCode: code, Stderr: engine.Tail(r.secrets.Text(engine.StripColour(stderr)))}
	f.Dir = r.folder.Dir
	engine.Classify(problems, f)
	return f.Unknown
}
