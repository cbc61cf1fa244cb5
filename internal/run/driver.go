package run

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/provider/refresh"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// driver starts the engine in a prepared folder. A step may change things and
// outlive the host; a call is short, and does neither.
type driver struct {
	*session
	prepared
	env environ.Env
	// providers is the session's, unless this driver is for another goroutine.
	providers *providers
	// forBroker says that the broker itself asked for this driver's calls.
	forBroker bool
	// init is set while the broker may take part in this driver's init.
	init *provider.Init
	// refresh is set while a plan is made under -minimal-refresh.
	refresh *refresh.Minimal
	// prompt is nil unless a step is to ask questions.
	prompt *prompt
}

// prompt is a step's stdin, and the function that writes each answer to it.
type prompt struct {
	input  *os.File
	answer func(engine.Question, *engine.RemoteRun)
}

func (s *session) drive(p prepared) *driver {
	return &driver{session: s, prepared: p, env: s.host.Env, providers: s.providers}
}

// contentionLimit bounds the retries of a step whose backend is briefly busy.
const contentionLimit = 15 * time.Second

// step runs the engine to its end. A try that failed before it changed anything,
// for a reason that tfrun can cure, is made again and never shown. The error is
// nil if the engine ran, however that went: [publish] tells of the outcome.
func (d *driver) step(ctx context.Context, command engine.Command, then goal) (*engine.Outcome, error) {
	began := time.Now()
	for {
		outcome, doubt, err := d.tryStep(ctx, command, then)
		if err != nil {
			return nil, err
		}
		// The broker doubts a plan that it may have changed.
		doubted := command.Step == engine.Plan && doubt != ""
		switch {
		case ctx.Err() != nil && doubted && outcome.Succeeded():
			return nil, ctx.Err()
		case ctx.Err() != nil || outcome.Killed() || outcome.Changed:
			return outcome, nil
		case doubt != "" && d.init != nil:
			d.init = nil
		case (doubted || doubt != "" && !outcome.Succeeded() && !outcome.Cancelled()) && d.providers.brokerInUse():
			d.providers.disableBroker(command.Step, doubt)
		case d.initAgain != nil && engine.NeedsInit(outcome.Problems):
			if err := d.reinitialise(ctx); err != nil {
				return nil, err
			}
		case engine.Contended(outcome.Problems) && time.Since(began) < contentionLimit:
			select {
			case <-ctx.Done():
			case <-time.After(rand.N(400 * time.Millisecond)):
			}
		case d.init != nil && d.init.Understood:
			outcome.Problems = engine.WithoutUnmanagedWarning(outcome.Problems) // they are only the broker's
			return outcome, nil
		default:
			return outcome, nil
		}
	}
}

// reinitialise runs the init that the folder turned out to need, once.
func (d *driver) reinitialise(ctx context.Context) error {
	d.record.Log("Initialising, because the engine asks for it.")
	snapshot, err := d.initAgain(ctx)
	if err != nil {
		return err
	}
	d.project = snapshot
	d.initAgain = nil
	return nil
}

// tryStep starts the engine and follows it. The doubt is the
// reason that a source of providers gives not to trust the step.
func (d *driver) tryStep(ctx context.Context, command engine.Command, then goal) (outcome *engine.Outcome, doubt string, err error) {
	if ctx.Err() != nil {
		return nil, "", ctx.Err()
	}
	if command.Step == engine.Plan && command.Plan != nil {
		command.Plan = planfile.Open(command.Plan.Path) // each try writes it anew
	}
	served, err := d.serve(ctx, command)
	if err != nil {
		return nil, "", err
	}
	process, err := d.start(command, then, served)
	if err != nil {
		served.close(ctx, false, nil)
		return nil, "", err
	}
	outcome = d.follow(ctx, process, command.Plan)
	doubt = served.close(ctx, outcome.Succeeded(), outcome.Problems)
	if doubt != "" && command.Step == engine.Apply && outcome.Changed {
		d.record.Warn("A provider had trouble during the apply", doubt)
	}
	return outcome, doubt, nil
}

// start starts a step's engine. The checkpoint is on the disk before that, so one
// that names another step proves that no apply has begun.
func (d *driver) start(command engine.Command, then goal, served *served) (*engine.Process, error) {
	next := d.checkpointFor(command, then, served.hosted)
	dir := next.Step.dir(d.private)
	process, err := engine.NewProcess(dir, roomFor(command))
	if err == nil && d.journal != nil {
		err = d.journal.Store(liveCheckpoint, jsontree.Marshal(next))
	}
	if err != nil {
		_ = os.RemoveAll(dir) // which frees what was reserved
		return nil, diags.Failure(err, "No room to record the run", fmt.Sprintf(
			"The %s step was not started. The engine's output needs %d MiB in %s, since it may be the only copy of the state. The cause: %s.", command.Step, max(roomFor(command)>>20, 1), d.private, err))
	}
	d.checkpoint = next
	if !d.planEventPending() {
		d.record.StepStarted(command.Step)
	}
	if command.Step == engine.Apply {
		defer joinApplies(d.host, dir)()
	}
	call := d.callOf(command, served.env)
	if d.prompt != nil {
		call.Stdin = d.prompt.input
	}
	return process, process.Start(d.Engine, call)
}

// roomFor is how much of the disk to reserve for a step's output. An apply's has
// its progress, and the whole new state if that can be written nowhere else.
func roomFor(command engine.Command) int64 {
	const least, growth = 2 << 20, 8 // an object in the state is larger than its plan
	if command.Step != engine.Apply {
		return 0
	}
	if command.Plan == nil {
		return least
	}
	file, err := command.Plan.Read()
	if err != nil {
		return least
	}
	return least + growth*file.ChangesSize + 2*file.StateSize
}

func (d *driver) checkpointFor(command engine.Command, then goal, hosted bool) checkpoint {
	c := checkpoint{
		Engine: d.Engine, stateLocation: d.stateLocation, goal: then, ShowSensitive: d.showSensitive, Noise: d.noise,
		Secrets: d.record.Secrets.List(), MaskSalt: d.record.Secrets.Salt(), VarFiles: d.VarFiles, Origins: maps.Clone(d.record.Origins),
		Step: stepRecord{
			Name: command.Step, Number: d.checkpoint.Step.Number + 1, Started: time.Now(),
			Unlocked: !command.TakesLock(), Hosted: hosted || d.refresh != nil, PlanShown: then.planShown,
		},
	}
	c.Recorded = stateDigest(d.project, d.Backend.Workspace)
	if command.Plan != nil {
		c.PlanFile = command.Plan.Path
	}
	return c
}

// planEventPending reports whether the step is an apply whose plan has no event:
// it was started ahead of that, or the journal has lost it.
func (d *driver) planEventPending() bool {
	c := d.checkpoint
	return c.Step.Name == engine.Apply && d.record.Step() != engine.Apply && c.PlanFile != "" && (c.PlanUnread || d.record.Result.Plan == nil)
}

// follow turns the stream of the checkpoint's step into events until the process
// ends, and passes a cancel on.
func (d *driver) follow(ctx context.Context, process *engine.Process, plan *planfile.Lazy) *engine.Outcome {
	stopSignalling := process.StopWhen(ctx.Done(), d.force)
	if d.planEventPending() {
		readPlanBeside(ctx, d, plan)
		d.record.StepStarted(engine.Apply)
	}
	operation := d.record.Result.Operation
	stream := engine.Stream{
		Step:       d.checkpoint.Step.Name,
		Remote:     d.Backend.Remote(),
		Brief:      operation != initOperation,
		PlanShown:  d.checkpoint.Step.PlanShown,
		Destroying: operation == destroyOperation,
		HoldReads:  d.refresh != nil,
	}
	if d.prompt != nil {
		stream.Ask = d.prompt.answer
	}
	exit := process.Follow(d.leave, func(offset int64, line []byte) {
		if event := stream.Read(offset, line); event != nil {
			d.record.FromEngine(engine.Line{Offset: offset, Event: event})
		}
		if !stream.SoFar().StateLost.IsZero() {
			_ = copyUnsavedState(d, stream.SoFar()) // at once; the end of the apply tries again
		}
	})
	stopSignalling()

	outcome := stream.End(exit, process.Stderr(), d.record.Result.Planned)
	outcome.Plan = plan
	outcome.StreamPath = process.StreamPath()
	d.checkpoint.Step.Working = outcome.Working
	if !exit.Running {
		d.record.StepFinished(d.checkpoint.Step.Started, process.Ended(), outcome.Succeeded())
	}
	if !exit.Running && outcome.Killed() {
		process.EndOrphans()
	}
	if !exit.Running && outcome.Step == engine.Apply {
		leaveApplies(d.host)
	}
	return outcome
}

func (d *driver) callOf(command engine.Command, env environ.Env) engine.Call {
	call := engine.Call{Dir: d.host.Dir, Cwd: d.host.Cwd, Env: slices.Concat(env, command.Env), Args: command.Args}
	if command.Stdin != nil {
		call.Stdin = bytes.NewReader(command.Stdin)
	}
	return call
}

// scratch is for work in an empty folder, apart from the user's configuration.
func (d *driver) scratch(dir string) engine.Scratch {
	return engine.Scratch{Engine: d.Engine, Dir: dir, Cwd: cmp.Or(d.host.Cwd, d.host.Dir), Env: d.env}
}
