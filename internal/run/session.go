package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/account"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/scratch"
	"github.com/tfrun-sdk/tfrun/views"
)

// session is what lasts from the start of one run to its end.
type session struct {
	host   Host
	record *report.Recorder
	// steps has the journal, if the run owns one. Otherwise the private folder is a temporary one.
	steps   *step.Supervisor
	private string
	// workspace is the run's, as far as that is known.
	workspace string
	// journals has the folder's other runs too.
	journals journal.Runs
	// request is nil unless the host chose the run's id.
	request  *request
	cleanups []func()
}

// body is the work of one command. With an error, its conclusion has what it got to know.
type body func(context.Context, *session) (report.Conclusion, error)

// These errors of a body end a run with no last event of its own.
var (
	errDetached = errors.New("the watcher has left a run that goes on")
	errReplayed = errors.New("the run had finished, and its journal has given the result")
)

// execute runs a body. Every run begins and ends here.
func execute(ctx context.Context, host Host, operation string, work body) (*report.Result, error) {
	var optionsErr error
	host.Options, optionsErr = host.WithOwnCLI()
	host, disconnect, storeErr := host.connect()
	defer disconnect()
	s := &session{host: host, record: report.NewRecorder(ctx, operation, host.View, host.ViewTimeout)}
	s.steps = step.NewSupervisor(s.record, host.Providers, host.Broker)
	s.steps.Force = host.Force
	s.steps.TellProgress(host.Progress)
	s.steps.LeaveTo(s.atEnd)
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

	end, err := report.Conclusion{}, cmp.Or(optionsErr, storeErr)
	if err == nil {
		end, err = work(ctx, s)
	}
	end.Workspace = s.workspace
	declined, isDeclined := errors.AsType[*views.DeclinedError](err)
	switch {
	case errors.Is(err, errReplayed):
		s.record.Complete(end)
	case errors.Is(err, errDetached), errors.Is(err, journal.ErrUnsynced):
		end.Status = views.Running
		s.record.Complete(end)
		result := s.record.Close(ctx)
		return result, fmt.Errorf("run %s goes on: %w", result.RunID, cmp.Or(context.Cause(ctx), err))
	case isDeclined:
		end.Status = views.Declined
		end.DeclineReason = declined.Reason
		s.finish(ctx, end)
	default:
		s.record.Fail(err)
		s.finish(ctx, end)
	}
	result := s.record.Close(ctx)
	return result, result.Err()
}

// finish sends the last event, and closes the journal. If something cannot be
// written, the private folder stays, and the next run here finishes from it.
func (s *session) finish(ctx context.Context, end report.Conclusion) {
	s.record.Complete(end)
	s.record.Conclude(ctx)
	j := s.steps.Journal
	if j == nil {
		s.record.Finish()
		return
	}
	defer j.Release()
	last, result := s.steps.Last(), s.record.SoFar().Result
	holdsOnlyCopy := last.LostState(result) && !j.Has(journal.KeptState)
	if holdsOnlyCopy || last.KeepFor(result, j, s.host.Dir) != nil {
		s.record.Journal = nil
		s.record.Finish()
		return
	}
	if err := j.Finish(s.record.Finish()); err != nil {
		s.record.WarnAfterwards("The run's journal could not be closed", err.Error())
	}
	if err := j.SyncAfter(); errors.Is(err, journal.ErrUnsynced) {
		s.record.WarnAfterwards("The store does not have the run's result yet", err.Error())
	} else if s.journals != nil {
		s.journals.Prune()
	}
}

// atEnd runs cleanup when the run has ended.
func (s *session) atEnd(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

// begin refuses invalid arguments, and gives the host its say before the folder is read.
func (s *session) begin(ctx context.Context, invalid diags.Diagnostics) error {
	invalid.AddError(s.host.CheckPlaces())
	if err := s.record.Check(invalid); err != nil || s.host.Hold == nil {
		return err
	}
	release, err := s.host.Hold(ctx)
	if err == nil && release != nil {
		s.atEnd(release)
	}
	return err
}

// inspect runs one of the small commands, which keep no journal, unless its arguments are invalid.
func inspect(ctx context.Context, host Host, operation string, invalid diags.Diagnostics, work func(*session) error) (*report.Result, error) {
	return inspectTo(ctx, host, operation, invalid, func(_ context.Context, s *session) (report.Conclusion, error) {
		return report.Conclusion{}, work(s)
	})
}

// inspectTo is inspect for a command that has a conclusion.
func inspectTo(ctx context.Context, host Host, operation string, invalid diags.Diagnostics, work body) (*report.Result, error) {
	return execute(ctx, host, operation, func(ctx context.Context, s *session) (end report.Conclusion, err error) {
		if err := s.begin(ctx, invalid); err != nil {
			return end, err
		}
		private, err := scratch.New()
		if err != nil {
			return end, err
		}
		s.private = private.Path
		s.atEnd(func() { _ = private.Remove() })
		return work(ctx, s)
	})
}

// journaled runs a command whose engine may outlive the host. If the id has been
// used in this folder it attaches to that run instead, unless that one failed without changing anything.
func journaled(ctx context.Context, host Host, operation, id string, wants prepare.Wants, invalid diags.Diagnostics, work body) (*report.Result, error) {
	if info, err := os.Stat(host.Dir); err != nil || !info.IsDir() {
		invalid.Fail(&diags.InvalidArgumentsError{}, "No such folder", fmt.Sprintf("%s is not a folder that can be read.", host.Dir))
	}
	return execute(ctx, host, operation, func(ctx context.Context, s *session) (end report.Conclusion, err error) {
		if err := s.begin(ctx, invalid); err != nil {
			return end, err
		}
		j, created, err := s.openJournal(ctx, operation, id)
		if err != nil {
			return end, err
		}
		if !created {
			if err := checkSameRequest(ctx, s.preparer(), j, wants); err != nil {
				return end, err
			}
			return s.attach(ctx, j, false)
		}
		s.own(j)
		if id != "" {
			s.request = &request{journal: j}
			defer s.request.noteNamedFiles()
		}
		return work(s.watchForStop(ctx), s)
	})
}

// openJournal creates the run's journal, or opens the one that has its id.
func (s *session) openJournal(ctx context.Context, operation, id string) (j *journal.Journal, created bool, err error) {
	now := time.Now().UTC()
	info := journal.Info{
		ID:        cmp.Or(id, journal.NewID(now)),
		Named:     id != "",
		Operation: operation,
		Workspace: cmp.Or(s.host.Workspace, s.host.Env.Get(engine.EnvWorkspace)),
		Started:   now,
	}
	s.journals, err = s.host.runs(true)
	if err == nil {
		freeForRetry(ctx, s.host, s.journals, id)
		j, created, err = s.journals.Create(info)
	}
	switch {
	case errors.Is(err, journal.ErrDamaged):
		return nil, false, account.DamagedJournal(err)
	case err != nil && s.host.stored.Err() != nil:
		return nil, false, err
	case err != nil:
		return nil, false, diags.Failure(err, "Cannot keep a journal of the run",
			fmt.Sprintf("Nothing was started. Set %s to a folder that can be written and has room. The cause: %s.", journal.EnvStateDir, err))
	case j.Operation != operation || j.Workspace != info.Workspace:
		return nil, false, report.InvalidArguments("The run id is taken",
			"Run %q of this folder is another command or workspace (%s). Choose a new id.", id, strings.TrimSpace(j.Operation+" "+j.Workspace))
	}
	return j, created, nil
}

// own makes a journal that this process has locked the run's.
func (s *session) own(j *journal.Journal) {
	s.steps.Journal = j
	s.private = j.Private()
	s.workspace = j.Workspace
	s.record.Journal = j
	s.record.Identify(j.ID, j.Operation)
	s.atEnd(j.Release)
}
