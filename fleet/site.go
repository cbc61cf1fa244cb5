package fleet

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/views"
)

const pollInterval = 50 * time.Millisecond

// site is what a machine keeps for one state:
//
//	lock         held by the one activity that may use scratch
//	tfrun/runs/  the journals, where `tfrun` finds them with the site as TF_DATA_DIR
//	scratch/     the checkout, the plan file and all else that lasts for one activity
type site struct {
	worker *Worker
	root   Root
	dir    string
	lock   *flock.Flock
	host   command.Host
}

// newSite returns a root's site. Its commands give their events to view, and to the host's own.
func newSite(w *Worker, root Root, view views.View) (*site, error) {
	dir := filepath.Join(w.options.WorkDir, "states", stateKey(root))
	s := &site{worker: w, root: root, dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	s.host = hostFor(w, root, s.scratch())
	s.host.View = views.Multi(view, s.host.View)
	s.host.RunsDir = filepath.Join(dir, "tfrun", "runs")
	return s, os.MkdirAll(dir, 0o700)
}

func (s *site) scratch(names ...string) string {
	return filepath.Join(append([]string{s.dir, "scratch"}, names...)...)
}

// hostFor says where and how a root's commands run. Their temporary files go under scratch.
func hostFor(w *Worker, root Root, scratch string) command.Host {
	host := command.Host{Engine: root.Engine}
	if w.options.Configure != nil {
		w.options.Configure(root, &host)
	}
	if host.Env == nil {
		host.Env = os.Environ()
	}
	// Either of these in a worker's environment would send every root to one place.
	host.Env = slices.DeleteFunc(slices.Clone(host.Env), func(entry string) bool {
		return strings.HasPrefix(entry, "TF_WORKSPACE=") || strings.HasPrefix(entry, "TF_DATA_DIR=")
	})
	host.Env = root.Environ(host.Env)
	host.Dir = root.Dir
	host.Workspace = root.Workspace
	host.IgnoreManifest = true // the request has what it says
	host.RunsDir = filepath.Join(scratch, "runs")
	switch {
	case root.Git != "":
		host.Dir = filepath.Join(scratch, "checkout", filepath.FromSlash(root.Dir))
	case len(root.BackendConfig) > 0:
		// Other roots may use the folder with other settings.
		host.Env = append(host.Env, "TF_DATA_DIR="+filepath.Join(scratch, "data"))
	}
	return host
}

// fetch puts a root's sources where host expects them, and returns their commit.
func fetch(ctx context.Context, w *Worker, root Root, host command.Host, scratch string) (commit string, err error) {
	if root.Git != "" {
		commit, err = checkOut(ctx, w, root, host.Env, filepath.Join(scratch, "checkout"))
		if err != nil {
			return "", err
		}
	}
	if info, err := os.Stat(host.Dir); err != nil || !info.IsDir() {
		where := "on " + w.machine.Name + ", and every worker needs it at that path"
		if root.Git != "" {
			where = "in commit " + commit
		}
		return "", refusal(&diags.InvalidArgumentsError{}, "No such folder", "There is no folder %s %s.", root.Dir, where)
	}
	return commit, nil
}

// open takes the site and fetches the sources. Call close whatever it returns.
func (s *site) open(ctx context.Context) (commit string, err error) {
	locked, err := s.lock.TryLock()
	if err != nil {
		return "", err
	}
	if !locked {
		return "", s.busy()
	}
	if err := s.clear(ctx); err != nil {
		return "", err
	}
	if err := os.MkdirAll(s.scratch(), 0o700); err != nil {
		return "", err
	}
	return fetch(ctx, s.worker, s.root, s.host, s.scratch())
}

func (s *site) busy() error {
	name := s.worker.machine.Name
	return refusal(&diags.StateLockedError{Who: name}, "The state is in use", "An earlier run of it is still going on %s.", name)
}

// needsRepair has the errors after which a run's journal may be the only record of what it did.
var needsRepair = []diags.Kind{diags.KindStateNotSaved, diags.KindEngineKilled, diags.KindOutcomeUnknown}

// clear empties scratch, unless an engine still works there or it has the only copy of a state.
func (s *site) clear(ctx context.Context) error {
	if _, err := os.Stat(s.scratch()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	runs, err := command.Runs{Host: s.host}.Run(ctx)
	if err != nil {
		return err
	}
	unsaved := false
	for _, run := range runs {
		if run.Status == views.Running {
			return s.busy()
		}
		unsaved = unsaved || slices.Contains(needsRepair, run.ErrorKind)
	}
	if unsaved {
		path, err := command.FindUnsavedState(s.dir)
		if err != nil {
			return err
		}
		if path != "" {
			return refusal(&diags.StateNotSavedError{Path: path}, "An earlier run's state was not saved", "The only record of what it did is %s. %s", path, s.advice())
		}
	}
	return os.RemoveAll(s.scratch())
}

// advice tells an operator how to reach this site's journals with the CLI.
func (s *site) advice() string {
	return "Run `tfrun recover` on " + s.worker.machine.Name + ", in " + s.host.Dir + ", with TF_DATA_DIR=" + s.dir + "."
}

// close lets go of the site, and returns the activity's answer. An error that
// carries diagnostics is a verdict on the root, and any other is the worker's fault.
func (s *site) close(ctx context.Context, out outcome, err error) (outcome, error) {
	defer s.lock.Close()
	if errors.As(err, new(*diags.Error)) {
		out = failure(err)
		err = nil
	}
	out.Machine = s.worker.machine.Name
	if slices.Contains(needsRepair, out.Kind) {
		out.Diagnostics.Warn("The run needs attention on its machine", s.advice())
	} else if locked, _ := s.lock.TryLock(); locked {
		_ = s.clear(context.WithoutCancel(ctx)) // the next run tries again, and reports it
	}
	return out, err
}
