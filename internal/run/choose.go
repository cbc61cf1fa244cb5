package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/pins"
)

func engineRequest(host Host) engine.Request {
	return engine.Request{
		Named: host.Engine, Dir: host.Dir, Cwd: host.Cwd, Env: host.Env, Download: host.Download,
		Managed: func(name string) []string { return pins.Installed(host.Env, name) },
	}
}

// findEngine returns the engine that made the plan, or with no plan one that suits the folder.
func findEngine(ctx context.Context, s *session, source project.Source, plan *planfile.File) (*engine.Engine, error) {
	request := engineRequest(s.host)
	if plan != nil {
		release, _, _ := strings.Cut(plan.EngineVersion, "-")
		request.Prefer = plan.EngineName()
		request.NeedsOpenTofu = request.Prefer == "" && source.NeedsOpenTofu()
		request.Constraints = func(string) []string { return []string{"= " + release} }
	} else if request.LeavesChoice() {
		request = source.Wishes(request)
	}
	found, err := engine.Find(ctx, request)
	if err != nil {
		return nil, err
	}
	s.record.Engine = found
	if plan != nil && (plan.EngineVersion != found.Version || request.Prefer != "" && request.Prefer != found.Name) {
		maker := "version"
		if request.Prefer != "" {
			maker = engine.Title(request.Prefer)
		}
		return nil, diags.Failure(&diags.EngineVersionError{}, "The plan was made by another engine",
			fmt.Sprintf("The plan was made by %s %s, and this is %s. Choose the plan's engine with -engine, or plan again.", maker, plan.EngineVersion, found))
	}
	return found, nil
}

// engineChange is the error of an init that is to be made again by another engine.
type engineChange struct {
	to      *engine.Engine
	project *project.Snapshot
}

func (c *engineChange) Error() string { return "the modules need " + c.to.String() }

// chooseAgain returns an [engineChange] if the modules that init has just fetched call for one.
func chooseAgain(ctx context.Context, d *driver, init *engine.Outcome) error {
	if len(d.project.Uninstalled) == 0 || !engineRequest(d.host).LeavesChoice() || init.Cancelled() || init.Killed() {
		return nil
	}
	source := d.project.Source().AfterFetching(init.Problems)
	found, err := findEngine(ctx, d.session, source, nil)
	switch {
	case err != nil && init.Succeeded():
		return err
	case err != nil || found.Path == d.Engine.Path:
		return nil // the engine's own error names the module
	}
	return &engineChange{to: found, project: source.Snapshot(found.IsOpenTofu())}
}
