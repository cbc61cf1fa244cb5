package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/pins"
)

func engineRequest(host Host) engine.Request {
	return engine.Request{
		Named: host.Engine, Dir: host.Dir, Cwd: host.Cwd, Env: host.Env, Download: host.Download, Terminal: host.Terminal,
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

// adoptWrapper gives the run what the engine's wrapper sets for the engine, such as a workspace or a
// variable in mise.toml, so that tfrun sees the folder as the engine will.
func adoptWrapper(host Host, wrapper *engine.Wrapper) Host {
	settings := wrapper.Settings()
	host.Env = slices.Concat(host.Env, settings)
	if words, err := shellwords.Parse(settings.Get(engine.EnvCLIArgs + "_init")); err == nil && len(words) > 0 {
		options, _ := arguments.ParseInit(words) // the engine reports mistakes
		host.InitDefaults.BackendConfig = slices.Concat(options.Backend.Config, host.InitDefaults.BackendConfig)
	}
	return host
}

// chooseForModules fetches the modules that are missing, and returns the folder with the engine that they
// call for. It says nothing, so that the run's first event names the engine that will do the work.
func chooseForModules(ctx context.Context, s *session, p prepared, wants setup) (prepared, error) {
	if !p.project.NeedsFetching || wants.stateOnly || wants.init.NoModules || !engineRequest(s.host).LeavesChoice() {
		return p, nil
	}
	unlock, err := lockFolder(ctx, s.host.Folder)
	defer unlock()
	for tried := []string{}; err == nil && !slices.Contains(tried, p.Engine.Path); {
		tried = append(tried, p.Engine.Path)
		var out engine.Output
		out, err = p.Engine.Run(ctx, s.drive(p).callOf(p.Any(engine.GetArgs()...), s.host.Env))
		source := p.project.Source().AfterFetching(out.Complaints())
		found, findErr := findEngine(ctx, s, source, nil)
		if findErr != nil && out.Code == 0 {
			return p, findErr
		}
		if findErr == nil { // otherwise init fails, and names the module
			p.Engine = found
		}
		p.project = source.Snapshot(p.Engine.IsOpenTofu())
	}
	s.record.SetOrdinary(p.project.ClearText)
	return p, cmp.Or(err, p.Engine.CheckFlags(wants.flags).Err())
}
