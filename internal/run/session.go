package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/scratch"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// session is what lasts from the start of one run to its end.
type session struct {
	host      Host
	record    *report.Recorder
	providers *providers
	// showSensitive is -show-sensitive.
	showSensitive bool
	// noise goes with the run's plan, so that every view and a later attach give one verdict.
	noise plans.Noise

	// journal is nil unless the run owns one. The private folder is then a temporary one.
	journal *journal.Journal
	private string
	// unchecked counts the instances that the run's plan did not read, under -minimal-refresh.
	unchecked int
	// journals has the folder's other runs too.
	journals journal.Store
	// takenOver says that the host that began the run has died.
	takenOver bool
	// leaveUnfinished says that the private folder has something that could be kept nowhere else.
	leaveUnfinished bool
	// request is nil unless the host chose the run's id, and the run has read its folder.
	request *request
	// checkpoint is the one that was last written or read.
	checkpoint checkpoint

	// force is closed when the engine is to be stopped whatever it costs.
	force <-chan struct{}
	// leave is closed when a watcher wants to stop following an engine that goes on.
	leave    <-chan struct{}
	cleanups []func()
}

// body is the work of one command.
type body func(context.Context, *session) error

// These errors of a body end a run with a status other than failed.
var (
	errDeclined = errors.New("the plan was declined")
	errDetached = errors.New("the watcher has left a run that goes on")
	errReplayed = errors.New("the run had finished, and its journal has given the result")
)

// execute runs a body. Every run begins and ends here.
func execute(ctx context.Context, host Host, operation string, work body) (*report.Result, error) {
	s := &session{host: host, record: report.NewRecorder(ctx, operation, host.View, host.ViewTimeout), force: host.Force}
	s.providers = &providers{hosted: host.Providers, broker: host.Broker, skip: s.record.BrokerSkipped}
	for _, secret := range host.Secrets {
		if revealed, err := secret.Reveal(); err == nil { // one that is withheld has no text to mask
			s.record.Secrets.AddJSON(jsontree.Marshal(revealed))
		}
	}
	defer func() {
		for _, cleanup := range slices.Backward(s.cleanups) {
			cleanup()
		}
	}()
	result := &s.record.Result

	switch err := work(ctx, s); {
	case errors.Is(err, errReplayed):
	case errors.Is(err, errDetached):
		result.Status = views.Running
	case errors.Is(err, errDeclined):
		result.Status = views.Declined
		s.finish(ctx)
	default:
		s.record.Fail(err)
		s.finish(ctx)
	}
	s.record.Close(ctx)

	copied := *result // so that a host's result does not keep the recorder alive
	if result.Status == views.Running {
		return &copied, fmt.Errorf("run %s goes on: %w", result.RunID, context.Cause(ctx))
	}
	return &copied, result.Err()
}

// finish sends the last event, and closes the journal. If something cannot be
// written, the private folder stays, and the next run here finishes from it.
func (s *session) finish(ctx context.Context) {
	s.record.Conclude(ctx)
	if s.journal == nil {
		s.record.Finish()
		return
	}
	defer s.journal.Release()
	if s.leaveUnfinished || s.checkpoint.keepFor(s.record.Result.Errors, s.journal) != nil {
		s.record.Journal = nil
		s.record.Finish()
		return
	}
	if err := s.journal.Finish(s.record.Finish()); err != nil {
		s.record.Result.Diagnostics.Warn("The run's journal could not be closed", err.Error())
	}
	s.journals.Prune()
}

// atEnd runs cleanup when the run has ended.
func (s *session) atEnd(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// holdFolder gives the host its say before the folder is read.
func (s *session) holdFolder(ctx context.Context) error {
	if s.host.Hold == nil {
		return nil
	}
	release, err := s.host.Hold(ctx)
	if err == nil && release != nil {
		s.atEnd(release)
	}
	return err
}

// inspect runs one of the small commands, which keep no journal, unless its arguments are invalid.
func inspect(ctx context.Context, host Host, operation string, invalid diags.Diagnostics, work body) (*report.Result, error) {
	return execute(ctx, host, operation, func(ctx context.Context, s *session) error {
		if err := s.record.Check(invalid); err != nil {
			return err
		}
		if err := s.holdFolder(ctx); err != nil {
			return err
		}
		private, err := scratch.New()
		if err != nil {
			return err
		}
		s.private = private.Path
		s.atEnd(func() { _ = private.Remove() })
		return work(ctx, s)
	})
}

// journaled runs a command whose engine may outlive the host. If the id has been
// used in this folder it attaches to that run instead, unless that one failed without changing anything.
func journaled(ctx context.Context, host Host, operation string, wants setup, invalid diags.Diagnostics, work body) (*report.Result, error) {
	return execute(ctx, host, operation, func(ctx context.Context, s *session) error {
		if info, err := os.Stat(host.Dir); err != nil || !info.IsDir() {
			invalid.Fail(&diags.InvalidArgumentsError{}, "No such folder", fmt.Sprintf("%s is not a folder that can be read.", host.Dir))
		}
		if err := s.record.Check(invalid); err != nil {
			return err
		}
		if err := s.holdFolder(ctx); err != nil {
			return err
		}
		id := wants.runID
		now := time.Now().UTC()
		info := journal.Info{
			ID:        cmp.Or(id, journal.NewID(now)),
			Named:     id != "",
			Operation: operation,
			Workspace: cmp.Or(host.Workspace, host.Env.Get(engine.EnvWorkspace)),
			Started:   now,
		}
		journals, err := host.journals(true)
		if err != nil {
			return cannotJournal(err)
		}
		s.journals = journals
		freeForRetry(ctx, host, journals, id)
		j, created, err := journals.Create(info)
		switch {
		case errors.Is(err, journal.ErrDamaged):
			return damagedJournal(err)
		case err != nil:
			return cannotJournal(err)
		case created:
			s.own(j)
			defer noteNamedFiles(s)
			return work(s.watchForStop(ctx), s)
		case j.Operation != operation || j.Workspace != info.Workspace:
			return report.InvalidArguments("The run id is taken",
				"Run %q of this folder is another command or workspace (%s). Choose a new id.", id, strings.TrimSpace(j.Operation+" "+j.Workspace))
		}
		if err := checkSameRequest(ctx, s, j, wants); err != nil {
			return err
		}
		return attach(ctx, s, j, false)
	})
}

func cannotJournal(cause error) error {
	return diags.Failure(cause, "Cannot keep a journal of the run",
		fmt.Sprintf("Nothing was started. Set %s to a folder that can be written and has room. The cause: %s.", journal.EnvStateDir, cause))
}

// own makes a journal that this process has locked the run's.
func (s *session) own(j *journal.Journal) {
	s.journal = j
	s.private = j.Private()
	s.record.Journal = j
	s.record.Result.RunID = j.ID
	s.record.Result.Workspace = j.Workspace
	s.atEnd(j.Release)
}

// writePrivate puts files in the private folder, and returns their paths.
func (s *session) writePrivate(files inputs.Files, prefix string) ([]string, error) {
	paths, err := files.Write(s.private, prefix)
	for i, path := range paths {
		s.record.Origins[filepath.Base(path)] = files[i].Origin
	}
	return paths, err
}
