package workdir

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/run/stored"
	"github.com/tfrun-sdk/tfrun/views"
)

// ErrChanged is the cause when a command refuses a host whose folder no longer has the files that it was opened with.
var ErrChanged = errors.New("the working folder has changed since it was opened")

// inUse is shared by the folder's commands, and held alone by whoever changes its files. No Name has a "+".
func (f Folder) inUse() *flock.Flock {
	return flock.New(filepath.Join(filepath.Dir(f.home()), ".locks", f.Name+"+use"))
}

// hold returns the Hold of a host that was opened with these files.
func (f Folder) hold(opened record) func(context.Context) (func(), error) {
	return func(ctx context.Context) (func(), error) {
		lock := f.inUse()
		if _, err := lock.TryRLockContext(ctx, pollInterval/10); err != nil {
			return nil, err
		}
		now, err := f.readRecord()
		if err == nil && (now.Origin != opened.Origin || now.Written != opened.Written || now.States != opened.States && opened.States != "" || !f.intact(now)) {
			err = diags.Failure(errors.Join(ErrChanged, &diags.InvalidArgumentsError{}), "The working folder has changed",
				fmt.Sprintf("Working folder %q no longer has the files that this host was opened with. Nothing was run. Open it again.", f.Name))
		}
		if err != nil {
			lock.Close()
			return nil, err
		}
		return func() { lock.Close() }, nil
	}
}

// waitForRuns returns once no command works in the folder, and keeps new ones waiting until release.
func (f Folder) waitForRuns(ctx context.Context, host command.Host) (release func(), err error) {
	lock := f.inUse()
	if _, err := lock.TryLockContext(ctx, pollInterval/10); err != nil {
		return nil, err
	}
	for busy(ctx, host) {
		select {
		case <-ctx.Done():
			lock.Close()
			return nil, ctx.Err()
		case <-time.After(pollInterval):
		}
	}
	return func() { lock.Close() }, nil
}

// busy also sees an engine that has outlived its host.
func busy(ctx context.Context, host command.Host) bool {
	if stored.Busy(host.RunsDir) {
		return true
	}
	host.Store = nil                             // whose other runs are in other machines' folders
	runs, _ := command.Runs{Host: host}.Run(ctx) // a journal that cannot be read is of no living run
	return slices.ContainsFunc(runs, func(run command.RunInfo) bool { return run.Status == views.Running })
}
