package broker

import (
	"context"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/modulecache"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
)

// placeModules installs what it can of the modules that an init or a get is about to fetch. It returns the folder as it then is.
func placeModules(ctx context.Context, req Request, options Options) *project.Snapshot {
	// tfrun's own process would ask the sources in place of one that is confined.
	confined := req.Site.Launch != nil || req.Wrapper != nil && req.Wrapper.Opaque != nil
	if confined || req.Project.CLIErr != nil || req.Scratch.Dir == "" || options.CacheDir == "" || !fetchesAsUsual(req) {
		return req.Project
	}
	dir, err := privateDir(options.CacheDir, modulecache.Format)
	if err != nil {
		return req.Project
	}
	result := modulecache.Place(ctx, modulecache.Request{Project: req.Project, Env: req.Env, Scratch: req.Scratch, Store: dir})
	if result.Downloaded {
		options.makeRoom()
	}
	if result.Placed != nil && req.Tell != nil {
		req.Tell("Modules installed through the cache: %s.", verdicttext.SomeOf(result.Placed))
	}
	return result.Project
}

func fetchesAsUsual(req Request) bool {
	if options := req.Init; options != nil {
		return !options.Upgrade && !options.NoModules && options.FromModule == "" && len(options.EngineFlags) == 0
	}
	return req.Runs("get") && !slices.ContainsFunc(req.Args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-var") })
}
