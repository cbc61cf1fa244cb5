package moves

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/scratch"
)

// stored is a root's real state. No command locks or encrypts one, so that is done here.
type stored struct {
	command.State
}

// push is journaled like any other edit. The engine refuses a state of another lineage, or an older one.
func (s stored) push(ctx context.Context, text []byte) error {
	_, err := command.StatePush{Host: s.Host, Args: arguments.Edit{Backend: s.Backend, Vars: s.Vars}, State: text}.Run(ctx)
	return err
}

// lock takes the state's lock, and keeps it until release is called or the process ends. Meanwhile the state can be read.
func (s stored) lock(ctx context.Context) (release func() error, err error) {
	current, err := s.Run(ctx)
	if err != nil {
		return nil, err
	}
	instances := current.Instances()
	if len(instances) == 0 {
		return nil, report.InvalidArguments("The state cannot be locked", "It has no resource, and the engine has no command that holds the lock of such a state.")
	}
	err = s.inFolder(ctx, func(folder step.Folder) error {
		var out engine.Output
		release, out, err = folder.Engine.Hold(ctx, folder.Call(folder.HoldLock(instances[0].Provider.Source)), folder.Private)
		return cmp.Or(err, out.Err(folder.Place()))
	})
	if err != nil && release != nil {
		return nil, errors.Join(err, release())
	}
	return release, err
}

// seal returns a state as the root's configuration would store it: encrypted, if it has encryption.
func (s stored) seal(ctx context.Context, text []byte) (sealed []byte, err error) {
	err = s.inFolder(ctx, func(folder step.Folder) (err error) {
		sealed, err = folder.Seal(ctx, text)
		return err
	})
	return sealed, err
}

// inFolder reads the root's folder and its variables for work, and runs no init.
func (s stored) inFolder(ctx context.Context, work func(step.Folder) error) error {
	found, err := command.Version{Host: s.Host}.Run(ctx)
	if err != nil {
		return err
	}
	private, err := scratch.New()
	if err != nil {
		return err
	}
	defer private.Remove() //nolint:errcheck // a later sweep tries again
	record := report.NewRecorder(ctx, "state", nil, 0)
	defer record.Close(ctx)
	dir, _ := filepath.Abs(s.Host.Dir) // the engine has been found there
	options := prepare.Options{Folder: project.Folder{Dir: dir, Env: environ.Or(s.Host.Env), Workspace: s.Host.Workspace}, Cwd: s.Host.Cwd, Engine: found.Path}
	options.Env = options.Env.With(engine.EnvLogPath, os.DevNull) // so that nothing is left to do at the end
	preparer := prepare.Preparer{Options: options, Record: record, Private: private.Path}
	prepared, err := preparer.WithoutInit(ctx, prepare.Wants{Init: arguments.Init{Vars: slices.Concat(s.Host.Vars, s.Vars)}})
	if err != nil {
		return err
	}
	return work(prepared.Folder)
}
