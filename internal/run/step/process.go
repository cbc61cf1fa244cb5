package step

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/provider/oplog"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/unsaved"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// stepOnce starts the engine and follows it.
func (s *Supervisor) stepOnce(ctx context.Context, folder Folder, request Request) (ended *Ended, doubt string, err error) {
	if ctx.Err() != nil {
		return nil, "", ctx.Err()
	}
	command := &request.Command
	if command.Step == engine.Plan && command.Plan != nil {
		command.Plan = planfile.Open(command.Plan.Path) // each try writes it anew
	}
	next := s.checkpointFor(folder, request)
	dir := next.Step.dir(folder.Private)
	var served *served
	if command.Step == engine.Apply {
		served, next.Step, err = s.serveApply(ctx, folder, request, next.Step)
	} else {
		served, err = s.providers.serve(ctx, folder, request, dir, nil)
	}
	if err != nil {
		return nil, "", err
	}
	next.Step.Hosted = served.any || request.Minimal
	next.Step.Started = time.Now()
	process, err := s.start(folder, request, next, served.call)
	if err != nil {
		served.close(ctx, false, nil)
		return nil, "", err
	}
	ended = s.follow(ctx, folder, request, process)
	ended.Brokered = served.brokered
	waited := s.awaitCalls(ended, process)
	doubt = served.close(ctx, ended.Succeeded(), ended.Problems)
	waited()
	if command.Step.Changes() {
		if err := s.Journal.SyncAfter(); err != nil {
			return nil, "", err
		}
	}
	if doubt != "" && ended.Changed {
		s.record.Warn("A provider had trouble during the "+string(command.Step), doubt)
	}
	if request.Init != nil && s.providers.broker != nil {
		ended.Problems = engine.WithoutUnmanagedWarning(ended.Problems) // they are only the broker's
	}
	return ended, doubt, nil
}

func (s *Supervisor) checkpointFor(folder Folder, request Request) Checkpoint {
	command := request.Command
	c := Checkpoint{
		Engine: folder.Engine, Location: folder.Location, Goal: request.Goal,
		Secrets: s.record.Secrets.List(), MaskSalt: s.record.Secrets.Salt(), VarFiles: folder.VarFiles, Origins: maps.Clone(s.record.Origins),
		Step: Record{Name: command.Step, Number: s.last.Step.Number + 1, Unlocked: !command.TakesLock(), Waits: command.WaitsForLock(), PlanShown: request.PlanShown},
	}
	c.Step.Machine, _ = os.Hostname() // without it a lock is not shown to be the step's
	c.Recorded = stateDigest(folder.Project, folder.Backend.Workspace)
	if command.Plan != nil {
		c.PlanFile = command.Plan.Path
	}
	return c
}

// start starts a step's engine. The checkpoint is on the disk before that, so one
// that names another step proves that no apply has begun.
func (s *Supervisor) start(folder Folder, request Request, next Checkpoint, call engine.Call) (*engine.Process, error) {
	kind, dir, room := next.Step.Name, next.Step.dir(folder.Private), roomFor(request.Command)
	process, err := engine.NewProcess(dir, room)
	if err == nil && s.Journal != nil {
		err = s.Journal.Store(LiveCheckpoint, jsontree.Marshal(next))
	}
	if err != nil {
		_ = os.RemoveAll(dir) // which frees what was reserved
		return nil, diags.Failure(err, "No room to record the run", fmt.Sprintf(
			"The %s step was not started. The engine's output needs %d MiB in %s, since it may be the only copy of the state. The cause: %s.", kind, max(room>>20, 1), folder.Private, err))
	}
	if kind.Changes() {
		if err := s.Journal.SyncBefore(); err != nil {
			return nil, err
		}
	}
	s.last = next
	if !s.planIsPending(request) && !request.Quiet {
		s.record.StepStarted(kind)
	}
	if kind == engine.Apply {
		defer unsaved.JoinApplies(folder.Project.Folder, dir)()
	}
	if request.Stdin != nil {
		call.Stdin = request.Stdin
	}
	return process, process.Start(folder.Engine, call)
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

// planIsPending reports whether the step is an apply whose plan has yet to be announced.
func (s *Supervisor) planIsPending(request Request) bool {
	return request.Announce != nil && s.record.Step() != engine.Apply
}

// Adopt follows the step that a dead host has left at the checkpoint. The request has its plan, and how to
// announce that. Started is false if the host died before it started the engine.
func (s *Supervisor) Adopt(ctx context.Context, folder Folder, last Checkpoint, request Request) (ended *Ended, started bool) {
	s.last = last
	if s.record.Step() != last.Step.Name && !s.planIsPending(request) {
		s.record.StepStarted(last.Step.Name)
	}
	process := engine.Adopt(last.Step.dir(folder.Private))
	ended = s.follow(ctx, folder, request, process)
	ended.Adopted = true
	if !ended.Exit.Running {
		defer s.awaitCalls(ended, process)()
		ended.Exit.Running = !s.awaitLog(last.Step.logPath(folder.Private))
	}
	return ended, !process.NeverStarted()
}

// follow turns the stream of the last step into events until the process ends, and passes a cancel on.
func (s *Supervisor) follow(ctx context.Context, folder Folder, request Request, process *engine.Process) *Ended {
	stopSignalling := process.StopWhen(ctx.Done(), s.Force)
	if s.planIsPending(request) {
		request.Announce(ctx) // the stream waits in its file, so the events keep their order
		s.record.StepStarted(engine.Apply)
	}
	step, dir := &s.last.Step, folder.Project.Dir
	operation := s.record.SoFar().Operation
	stream := engine.Stream{
		Step:       step.Name,
		Remote:     folder.Backend.Remote(),
		Brief:      operation != journal.Init,
		PlanShown:  step.PlanShown,
		Destroying: operation == journal.Destroy,
		HoldReads:  request.Minimal,
		Ask:        request.Ask,
	}
	exit := process.Follow(s.Leave, func(offset int64, line []byte) {
		if event := stream.Read(offset, line); event != nil && !request.Quiet {
			s.record.FromEngine(engine.Line{Offset: offset, Event: event})
		}
		if !stream.SoFar().StateLost.IsZero() && s.Journal != nil {
			_ = unsaved.Keep(s.Journal, folder.Project.Folder, folder.Backend.Workspace, step.Started, stream.SoFar()) // at once; the end of the apply tries again
		}
	})
	stopSignalling()

	outcome := stream.End(exit, process.Stderr(), s.record.SoFar().Planned)
	outcome.Plan = request.Command.Plan
	outcome.StreamPath = process.StreamPath()
	step.Added.Undo(outcome.Problems)
	step.noteEnd(outcome, process)
	if !exit.Running {
		s.record.StepFinished(step.Started, process.Ended(), outcome.Succeeded())
	}
	if !exit.Running && outcome.Killed() {
		process.EndOrphans()
	}
	if !exit.Running && outcome.Step == engine.Apply {
		unsaved.LeaveApplies(folder.Project.Folder)
		folder.Location = s.last.InFile(dir, s.last.StateOut)
	}
	noProviders := folder.Project.LocksErr == nil && len(folder.Project.Locks) == 0
	return &Ended{Outcome: outcome, Checkpoint: s.last, Folder: folder, Light: noProviders || step.Hosted && s.providers.alwaysBrokered()}
}

// Busy reports whether an unfinished run still has an engine, or a helper that logs its calls.
func Busy(j *journal.Journal) bool {
	last, _ := ReadCheckpoint(j, LiveCheckpoint)
	return slices.ContainsFunc(Processes(j), (*engine.Process).Running) || oplog.InUse(last.Step.logPath(j.Private()))
}

// Processes returns the engines that an unfinished run has started, in no order.
func Processes(j *journal.Journal) (processes []*engine.Process) {
	dirs, _ := fs.Glob(os.DirFS(j.Private()), "step-*")
	for _, dir := range dirs {
		processes = append(processes, engine.Adopt(filepath.Join(j.Private(), dir)))
	}
	return processes
}
