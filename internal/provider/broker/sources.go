package broker

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/cliconfig"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

const platform = runtime.GOOS + "_" + runtime.GOARCH

// sourceEntry names the record of what the engine installed for a provider's version. It asks each of this
// init's sources what it has now, so the record is found only while they all give the answers that they gave then.
func (in *Installation) sourceEntry(ctx context.Context, lock config.Locked) (string, error) {
	tree := in.req.Project
	parts := append([]string{lock.Address, lock.Version, platform, fmt.Sprint(tree.OpenTofu), tree.CLI.PluginCacheDir}, canonical(engine.InstallationRules(in.req.Env))...)
	for _, method := range in.methods(lock.Address) {
		var build string
		var err error
		switch method.Kind {
		case "filesystem_mirror":
			build, err = in.buildInFolder(ctx, method.Path, lock)
		case "network_mirror":
			build, err = in.sources.ProviderInMirror(ctx, method.URL, lock.Address, lock.Version)
		case "direct":
			build, err = in.sources.ProviderInRegistry(ctx, lock.Address, lock.Version)
		default:
			err = fmt.Errorf("%s is for the engine to ask", method.Kind)
		}
		if err != nil {
			return "", err
		}
		parts = append(parts, method.Kind, build)
	}
	return in.store.cache.name("source", parts...), nil
}

// methods lists the sources that the engine would ask for the provider.
func (in *Installation) methods(address string) (methods []cliconfig.Method) {
	tree := in.req.Project
	for _, dir := range in.req.Init.PluginDirs {
		methods = append(methods, cliconfig.Method{Kind: "filesystem_mirror", Path: dir})
	}
	if methods != nil {
		return methods
	}
	if tree.CLI.Methods != nil {
		return slices.DeleteFunc(slices.Clone(tree.CLI.Methods), func(m cliconfig.Method) bool { return !m.Offers(address, engine.Registry(tree.OpenTofu)) })
	}
	for _, dir := range engine.ImpliedMirrors(tree.Dir, in.req.Env) {
		if files.Exists(filepath.Join(dir, address)) {
			methods = append(methods, cliconfig.Method{Kind: "filesystem_mirror", Path: dir})
		}
	}
	// Some of those folders are only the other engine's, so the registry counts unless one is sure to hide it.
	if len(methods) == 0 || !files.Exists(filepath.Join(tree.Dir, engine.PluginsDir, "plugins", address)) && !files.Exists(filepath.Join(in.req.Env.Get("HOME"), ".terraform.d", "plugins", address)) {
		methods = append(methods, cliconfig.Method{Kind: "direct"})
	}
	return methods
}

// buildInFolder describes what a folder has of the provider's version. The engine links to an unpacked one.
func (in *Installation) buildInFolder(ctx context.Context, mirror string, lock config.Locked) (string, error) {
	dir := filepath.Join(files.Resolve(in.req.Project.Dir, mirror), filepath.FromSlash(lock.Address))
	if in.req.Site.Launch != nil && !inMirror(in.req, dir) {
		return "", errors.New("the folder is not one of the host's mirrors")
	}
	if unpacked := filepath.Join(dir, lock.Version, platform); files.Exists(unpacked) {
		return unpacked, nil
	}
	packed := filepath.Join(dir, fmt.Sprintf("terraform-provider-%s_%s_%s.zip", path.Base(lock.Address), lock.Version, platform))
	if !files.Exists(packed) {
		return "", nil
	}
	_, hash, err := hashFiles(ctx, in.store.cache, lock.Address, packed)
	return hash, err
}
