package broker

import (
	"context"
	"maps"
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
	if confined || !callsRemoteModules(req.Project) || req.Project.CLIErr != nil || req.Scratch.Dir == "" || options.CacheDir == "" || !fetchesAsUsual(req) {
		return req.Project
	}
	dir, err := privateDir(options.CacheDir, modulecache.Format)
	facts, factsErr := openCache(options)
	if err != nil || factsErr != nil {
		return req.Project
	}
	result := modulecache.Place(ctx, modulecache.Request{
		Project: req.Project, Env: req.Env, Scratch: req.Scratch, Store: dir,
		Recall: func(source string) []byte {
			text, _ := facts.get(facts.name("module", source))
			return text
		},
		Remember: func(source string, text []byte) { facts.remember(facts.name("module", source), text) },
	})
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

func callsRemoteModules(snapshot *project.Snapshot) bool {
	return snapshot.NeedsFetching || slices.Contains(slices.Collect(maps.Values(snapshot.Fetched)), true)
}
