// Package modulecache puts a folder's remote modules in place before init, from a store that a machine's runs share.
//
// It always asks a module's source what the reference means now, with the run's own credentials, and the engine does
// every download. It records each module as init would, so init finds it installed. What it cannot do, init does.
package modulecache

import (
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/registry"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"golang.org/x/sync/errgroup"
)

// atOnce is how many of a folder's modules are asked for at a time.
const atOnce = 8

// Request is one init.
type Request struct {
	Project *project.Snapshot
	// Env is what the engine's git would get.
	Env environ.Env
	// Scratch has the engine, and a private folder for it to work below.
	Scratch engine.Scratch
	// Store is a private folder.
	Store string
	// Recall and Remember keep a short text for a source, from one run to the next.
	Recall   func(source string) []byte
	Remember func(source string, text []byte)
}

// Result is what [Place] has done.
type Result struct {
	// Project is the folder as it is now.
	Project *project.Snapshot
	// Placed lists the modules' keys, and Downloaded says that the store did not have them all.
	Placed     []string
	Downloaded bool
}

type placer struct {
	Request
	sources    *registry.Client
	modes      fs.FileMode
	downloaded atomic.Bool
	// answers is for [once].
	answers sync.Map
}

// Place installs the modules that init would, and then those that they call.
func Place(ctx context.Context, request Request) Result {
	p := &placer{Request: request, sources: registry.New(request.Env, request.Project.CLI)}
	defer p.sources.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // for the questions that were asked ahead in vain
	result := Result{Project: request.Project}
	for tried := map[string]bool{}; ; {
		l := newLacking(result.Project, p.Scratch.Engine)
		maps.DeleteFunc(l.calls, func(key string, _ *config.Call) bool { return tried[key] })
		for key := range l.calls {
			tried[key] = true
		}
		placed := p.placeAll(ctx, l)
		result.Downloaded = p.downloaded.Load()
		if len(placed) == 0 {
			return result
		}
		result.Placed = append(result.Placed, placed...)
		result.Project = result.Project.AfterInit()
	}
}

// placeAll returns the keys of the calls that it has installed and recorded.
func (p *placer) placeAll(ctx context.Context, l *lacking) (placed []string) {
	if len(l.calls) == 0 {
		return nil
	}
	var err error
	p.modes, err = newModes(p.Scratch.Dir)
	// The old records go first, so that none describes other files than its own if the run is killed.
	if err != nil || l.forgot && p.record(l.manifest) != nil {
		return nil
	}
	keys := slices.Sorted(maps.Keys(l.calls))
	records := make([]config.Installed, len(keys))
	var placing errgroup.Group
	placing.SetLimit(atOnce)
	for i, key := range keys {
		placing.Go(func() (err error) {
			records[i], err = p.place(ctx, key, l.calls[key])
			return err
		})
	}
	_ = placing.Wait() // init fetches what has failed, and says why it cannot
	for _, record := range records {
		if record.Key != "" {
			l.manifest[record.Key] = record
			placed = append(placed, record.Key)
		}
	}
	if placed == nil || p.record(l.manifest) != nil {
		return nil
	}
	return placed
}

func (p *placer) record(manifest config.Manifest) error {
	return p.Project.Bounds.Replace(config.ManifestPath(p.Project.DataDir()), manifest.Text(), 0o666&p.modes)
}

func (p *placer) place(ctx context.Context, key string, call *config.Call) (config.Installed, error) {
	f, err := p.find(ctx, call)
	if err != nil {
		return config.Installed{}, err
	}
	top := filepath.Join(config.PackagesDir(engine.DataDir(p.Project.Env)), key)
	if err := p.copyTo(ctx, f.content, files.Resolve(p.Project.Dir, top)); err != nil {
		return config.Installed{}, err
	}
	dir := filepath.Join(top, f.subdir)
	if !files.IsDir(files.Resolve(p.Project.Dir, dir)) {
		return config.Installed{}, errUnusual
	}
	source, _ := spelling(call, p.Scratch.Engine)
	return config.Installed{Key: key, Source: source, Version: f.version, Dir: filepath.ToSlash(dir)}, nil
}
