package step

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/provisioners"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/provider/oplog"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// The files of a journal's hole. The events are those of the engine's whole output, which may go further than the log's.
const (
	holeLog    = journal.Hole + "/operations.log"
	holeEvents = journal.Hole + "/events.json"
)

func (s Record) logPath(private string) string {
	return filepath.Join(private, fmt.Sprintf("operations-%d.log", s.Number))
}

// serveApply serves an apply's providers, with a log of its operations if there can be one. It returns the record with what it has found out.
func (s *Supervisor) serveApply(ctx context.Context, folder Folder, request Request, record Record) (*served, Record, error) {
	s.providers.skipped = ""
	shielded, added, err := s.shield(folder, request.Command)
	if err != nil {
		s.providers.disable(engine.Apply, err.Error())
	}
	log, err := s.beginLog(ctx, folder, request, record)
	all, serveErr := s.providers.serve(ctx, folder, request, record.dir(folder.Private), log)
	if serveErr != nil {
		return nil, record, serveErr
	}
	if all.any && shielded != nil {
		all.call.Args = request.Command.WithPlan(shielded).Args
		record.Added = added
	}
	if log != nil {
		err = s.providers.whyUnlogged(folder, all)
	}
	if err != nil {
		record.Unlogged = err.Error()
		_ = os.Remove(record.logPath(folder.Private))
	}
	record.Logged = log != nil && err == nil
	return all, record, nil
}

// whyUnlogged returns nil if every provider's calls go through the broker.
func (p *providers) whyUnlogged(folder Folder, all *served) error {
	for _, address := range engine.Reattached(all.call.Env) {
		if !slices.Contains(all.brokered, address) {
			return fmt.Errorf("%s is not served by the broker", address)
		}
	}
	if len(all.brokered) < len(folder.Project.Locks) || p.skipped != "" {
		return errors.New(cmp.Or(p.skipped, "the host's broker has no helper"))
	}
	return nil
}

// shield returns a copy of the plan whose provisioners do not inherit the run's providers, or nil if it needs none.
func (s *Supervisor) shield(folder Folder, apply engine.Command) (*planfile.Lazy, provisioners.Additions, error) {
	if apply.Plan == nil || s.providers.broker == nil && s.providers.hosted == nil {
		return nil, nil, nil
	}
	file, err := apply.Plan.Read()
	if err != nil || !file.Readable {
		return nil, nil, nil //nolint:nilerr // the broker serves no plan that it cannot read
	}
	sources, err := file.AllSources()
	if err != nil {
		return nil, nil, err
	}
	changed, added, err := provisioners.Shield(sources)
	if err != nil || changed == nil {
		return nil, nil, err
	}
	shielded, err := file.WithSources(changed).SaveAs(filepath.Join(folder.Private, "shielded.tfplan"))
	return shielded, added, err
}

// beginLog returns nil for an apply that has nothing to log, and with the reason why there can be no log.
func (s *Supervisor) beginLog(ctx context.Context, folder Folder, request Request, record Record) (*provider.Log, error) {
	switch {
	case request.NoChanges:
		return nil, nil
	case request.Command.Plan == nil || folder.Backend.Remote():
		return nil, errors.New("the backend may run it on a remote service")
	case s.providers.broker == nil:
		return nil, errors.New(cmp.Or(s.providers.disabled, "the host has no broker"))
	}
	plan, err := request.Command.Plan.Read()
	switch {
	case err != nil:
		return nil, err
	case plan.Encrypted:
		return nil, errors.New("the plan is encrypted")
	case !plan.Readable:
		return nil, errors.New("the plan is in a format that tfrun cannot read")
	}
	log := &provider.Log{Path: record.logPath(folder.Private), Stream: engine.Adopt(record.dir(folder.Private)).StreamPath()}
	if s.Journal != nil && s.Journal.Mirror != nil {
		log.Stored = s.Journal.Mirror.Log(record.Number)
	}
	var sealed []byte
	if folder.Project.Encrypted() {
		log.Key = make([]byte, oplog.KeySize)
		_, _ = rand.Read(log.Key) // it never fails
		folder.Env = append(slices.Clone(folder.Env), request.Command.Env...)
		sealed, err = folder.sealKey(ctx, log.Key)
	}
	if err == nil {
		// An ephemeral secret is not among them, so no file comes to keep one.
		planned := strings.Join(jsontree.Leaves(jsontree.Tree(jsontree.Marshal(plan.Variables()))), "\n")
		secrets := slices.DeleteFunc(s.record.Secrets.List(), func(secret string) bool { return !strings.Contains(planned, secret) })
		err = oplog.Create(log.Path, plan.Write, secrets, log.Key, sealed)
	}
	if err != nil {
		return nil, fmt.Errorf("the log cannot be written: %w", err)
	}
	return log, nil
}

// awaitCalls is for the time between an engine's end and that of the changes that it had under way.
func (s *Supervisor) awaitCalls(ended *Ended, process *engine.Process) (done func()) {
	if ended.Checkpoint.Step.Hole && len(ended.Unfinished) > 0 && !ended.Exit.Forced && oplog.InUse(ended.Checkpoint.Step.logPath(ended.Folder.Private)) {
		s.record.Log("The engine has died. Waiting for the changes that it had under way, so that none is lost.")
	}
	return process.ForceWhen(s.Force)
}

// awaitLog waits until another host's helper has closed the log. It reports false if the watcher leaves first.
func (s *Supervisor) awaitLog(path string) bool {
	for oplog.InUse(path) {
		select {
		case <-s.Leave:
			return false
		case <-time.After(journal.PollInterval):
		}
	}
	return true
}

// noteEnd adds what a repair needs to know of how the step ended.
func (s *Record) noteEnd(outcome *engine.Outcome, process *engine.Process) {
	s.Working = outcome.Working
	if outcome.Exit.Running || outcome.Succeeded() || process.NeverStarted() {
		return
	}
	killed, unknown := outcome.Killed(), outcome.Incomplete()
	if killed || unknown || !outcome.Exit.Known && !outcome.Problems.HasErrors() {
		s.Died = cmp.Or(process.LastAlive(), s.Started)
	}
	// After a loss of power the engine's output may lack what the log has.
	mayHaveBegun := outcome.Changed || s.Logged || !killed
	keptElsewhere := outcome.Remote != nil || !outcome.StateLost.IsZero() || outcome.StateDump != nil
	s.Hole = s.Name == engine.Apply && (killed || unknown) && mayHaveBegun && !keptElsewhere
}

// keepHole moves what a repair needs out of the private folder, which is about to go. It can be repeated.
func (s Record) keepHole(j *journal.Journal) error {
	if err := os.MkdirAll(j.Path(journal.Hole), 0o700); err != nil || !s.Logged || j.Has(holeLog) {
		return err
	}
	if err := files.Replace(j.Path(holeEvents), jsontree.Marshal(s.printed(j)), 0o600); err != nil {
		return err
	}
	if err := os.Rename(s.logPath(j.Private()), j.Path(holeLog)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil // the repair will say that the log is gone
}

// ReadLog returns the log of operations in a journal's hole. The folder opens an encrypted one.
func (f Folder) ReadLog(ctx context.Context, j *journal.Journal) (*oplog.Log, error) {
	log, err := oplog.Read(j.Path(holeLog), func(sealed []byte) ([]byte, error) { return f.unsealKey(ctx, sealed) })
	if err != nil {
		return nil, err
	}
	var printed []oplog.Event
	text, err := os.ReadFile(j.Path(holeEvents))
	if err == nil {
		err = json.Unmarshal(text, &printed)
	}
	if len(printed) > len(log.Events) {
		log.Events = printed
	}
	return log, err
}
