package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/facts"
	"github.com/tfrun-sdk/tfrun/modules"
)

// Describe reads the folder with no engine, as the one that it would run with. With an error it still returns what it could read.
func (r Preparer) Describe() (*modules.Tree, error) {
	source := project.Open(r.Options.Folder)
	snapshot := source.Snapshot(source.NeedsOpenTofu() || r.Options.engineRequest().NamesOpenTofu())
	r.Record.Secrets.Add(snapshot.SourceCredentials()...)
	problems := mistakesOf(snapshot)
	if len(snapshot.Root.Files) == 0 && !problems.HasErrors() {
		problems.Fail(&diags.InvalidConfigError{}, "No configuration files", fmt.Sprintf("There are none in %s.", snapshot.Dir))
	}
	return facts.Of(snapshot, snapshot.Tree, snapshot.Locks), problems.Err()
}

func mistakesOf(snapshot *project.Snapshot) diags.Diagnostics {
	problems := snapshot.Root.Quote(snapshot.RootMistakes)
	problems.AddHCL(snapshot.ModuleMistakes)
	if snapshot.LocksErr != nil {
		problems.Fail(&diags.InvalidConfigError{}, "Cannot read the lock file", snapshot.LocksErr.Error()+".")
	}
	return problems
}

// admit asks the host about the folder as it is now. What cannot be read is never admitted.
func (r Preparer) admit(ctx context.Context, snapshot *project.Snapshot) error {
	if r.Options.Admit == nil {
		return nil
	}
	if err := mistakesOf(snapshot).Err(); err != nil {
		return err
	}
	return r.ask(ctx, facts.Of(snapshot, snapshot.Tree, snapshot.Locks))
}

// admitInstalled is admit after an init that has fetched the modules.
func (r Preparer) admitInstalled(ctx context.Context, snapshot *project.Snapshot) error {
	if r.Options.Admit != nil && len(snapshot.Uninstalled) > 0 {
		return notAdmitted(fmt.Errorf("module %q is not where its source says, so it cannot be inspected", snapshot.Uninstalled[0]))
	}
	return r.admit(ctx, snapshot)
}

// admitPlan asks about the configuration and the providers that a saved plan holds, which are the ones that it runs.
func (r Preparer) admitPlan(ctx context.Context, snapshot *project.Snapshot, plan *planfile.File) error {
	if r.Options.Admit == nil {
		return nil
	}
	if !plan.Readable {
		return notAdmitted(errors.New("the saved plan is encrypted or on a service, so it cannot be inspected"))
	}
	sources, sourcesErr := plan.AllSources()
	locks, locksErr := config.ParseLocks(plan.LockFile)
	tree := config.TreeOfPlan(sources)
	if err := errors.Join(sourcesErr, locksErr); err != nil || tree.Root == nil {
		return notAdmitted(cmp.Or(err, errors.New("the saved plan has no configuration")))
	}
	return r.ask(ctx, facts.Of(snapshot, tree, locks))
}

func (r Preparer) ask(ctx context.Context, tree *modules.Tree) error {
	err := r.Options.Admit(ctx, tree)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return notAdmitted(err)
}

func notAdmitted(err error) error {
	cause := err
	if diags.CausesOf(err).NotAdmitted == nil {
		cause = errors.Join(err, &diags.NotAdmittedError{Refused: []string{err.Error()}})
	}
	return diags.Failure(cause, "The configuration is not admitted", "No provider was started. The cause: "+strings.TrimSuffix(err.Error(), ".")+".")
}
