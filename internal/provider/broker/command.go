package broker

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/provider/plughost"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	hook "github.com/tfrun-sdk/tfrun/launch"
)

// command is how a provider's process is started.
type command struct {
	Path, Dir string
	Args, Env []string
	// Package is the folder that has the provider, and Sockets is as in plughost.Spec.
	Package, Sockets string
}

func (s *Session) commandFor(ctx context.Context, lock config.Locked) (command, error) {
	if s.given != nil {
		return s.given.Commands[lock.Address], nil
	}
	return commandFor(ctx, s.req, s.options, s.cache, lock)
}

// verifyFor verifies the package that the run is to use, and returns it with its place.
func verifyFor(ctx context.Context, req Request, options Options, cache *cache, lock config.Locked) (pkg *installed, place string, err error) {
	place = lock.InstallDir(req.Project.DataDir())
	if req.Site.Launch != nil {
		place, err = outOfReach(ctx, req, options, cache, lock)
	}
	if err == nil {
		pkg, err = verify(ctx, cache, lock, place)
	}
	return pkg, place, err
}

// commandFor verifies the provider, and has the host's hook say how to start it.
func commandFor(ctx context.Context, req Request, options Options, cache *cache, lock config.Locked) (command, error) {
	pkg, place, err := verifyFor(ctx, req, options, cache, lock)
	if err != nil {
		return command{}, err
	}
	var sockets string
	if req.Site.Launch != nil {
		sockets = plughost.SharedDir(cache.secretName("sockets", req.Project.Dir))
	}
	process, err := req.Site.Start(hook.Process{
		Role: hook.Provider, Path: pkg.program, Dir: req.Project.Dir, Env: canonical(req.Env), Reads: []string{place}, Writes: []string{sockets},
	})
	return command{Path: process.Path, Dir: process.Dir, Args: process.Args, Env: process.Env, Package: place, Sockets: sockets}, err
}

// outOfReach returns a copy of the folder's package that the run cannot alter. What a provider says is
// remembered for every tenant by its checksum, so it must not become another program after it has been verified.
func outOfReach(ctx context.Context, req Request, options Options, cache *cache, lock config.Locked) (string, error) {
	place := files.Physical(lock.InstallDir(req.Project.DataDir()))
	if inMirror(req, place) {
		return place, nil
	}
	if !files.Exists(place) || req.Project.Bounds.Check(place) != nil {
		return "", errors.New("it is not installed in the run's folder")
	}
	store, err := openStore(options, cache, true)
	if err != nil {
		return "", err
	}
	hash, err := store.keep(ctx, lock, place)
	return store.place(lock, hash), err
}

// inMirror reports whether a path lies in one of the host's own mirrors.
func inMirror(req Request, path string) bool {
	return slices.ContainsFunc(req.Site.Mirrors, func(dir string) bool { return files.Within(files.Physical(dir), filepath.Clean(path)) })
}
