package prepare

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
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/progress"
)

func (o Options) engineRequest() engine.Request {
	return engine.Request{
		Named: o.Engine, Dir: o.Dir, Cwd: o.Cwd, Env: o.Env, Download: o.Download, Terminal: o.Terminal,
		Managed: func(name string) []string { return pins.Installed(o.Env, name) },
	}
}

// FindEngine returns the engine that made the plan, or with no plan one that suits the folder.
func (r Preparer) FindEngine(ctx context.Context, source project.Source, plan *planfile.File) (*engine.Engine, error) {
	site, err := r.Site()
	if err != nil {
		return nil, err
	}
	found, err := r.Options.findEngine(progress.With(ctx, r.Options.Progress), site, source, plan)
	if found != nil {
		r.Record.Engine = found
	}
	return found, err
}

func (o Options) findEngine(ctx context.Context, site engine.Site, source project.Source, plan *planfile.File) (*engine.Engine, error) {
	request := o.engineRequest()
	request.Site = site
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
	if plan != nil && (plan.EngineVersion != found.Version || request.Prefer != "" && request.Prefer != found.Name) {
		maker := "version"
		if request.Prefer != "" {
			maker = engine.Title(request.Prefer)
		}
		return found, diags.Failure(&diags.EngineVersionError{}, "The plan was made by another engine",
			fmt.Sprintf("The plan was made by %s %s, and this is %s. Choose the plan's engine with -engine, or plan again.", maker, plan.EngineVersion, found))
	}
	return found, nil
}

// under gives the run what the engine's wrapper sets for the engine, such as a workspace or a
// variable in mise.toml, so that tfrun sees the folder as the engine will.
func (o Options) under(wrapper *engine.Wrapper) Options {
	settings := wrapper.Settings()
	o.Env = slices.Concat(o.Env, settings)
	if words, err := shellwords.Parse(settings.Get(engine.EnvCLIArgs + "_init")); err == nil && len(words) > 0 {
		options, _ := arguments.ParseInit(words) // the engine reports mistakes
		o.InitDefaults.BackendConfig = slices.Concat(options.Backend.Config, o.InitDefaults.BackendConfig)
	}
	return o
}

// chooseForModules fetches the modules that are missing, and returns the folder with the engine that they
// call for. It says nothing, so that the run's first event names the engine that will do the work.
func (r Preparer) chooseForModules(ctx context.Context, f step.Folder, wants Wants) (step.Folder, error) {
	if !f.Project.NeedsFetching || wants.StateOnly || wants.Init.NoModules || !r.Options.engineRequest().LeavesChoice() {
		return f, nil
	}
	unlock, err := lockFolder(ctx, f.Project.Folder)
	defer unlock()
	for tried := []string{}; err == nil && !slices.Contains(tried, f.Engine.Path); {
		tried = append(tried, f.Engine.Path)
		var out engine.Output
		out, err = r.Steps.Aside().Call(ctx, f, f.Any(engine.GetArgs()...))
		source := f.Project.Source().AfterFetching(out.Complaints())
		found, findErr := r.FindEngine(ctx, source, nil)
		if findErr != nil && out.Code == 0 {
			return f, findErr
		}
		if findErr == nil { // otherwise init fails, and names the module
			f.Engine = found
		}
		f.Project = source.Snapshot(f.Engine.IsOpenTofu())
	}
	r.Record.SetOrdinary(f.Project.ClearText)
	return f, cmp.Or(err, f.Engine.CheckFlags(wants.Flags).Err(), r.admit(ctx, f.Project))
}
