package main

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/modules"
	"github.com/tfrun-sdk/tfrun/store"
	"github.com/tfrun-sdk/tfrun/workdir"
)

// service keeps nothing that its database does not have.
type service struct {
	disk  string
	space store.Space
	base  command.Host
}

// tenant is the service as one tenant has it.
type tenant struct {
	service
	name string
}

func (s service) tenant(name string) tenant {
	s.space.Name = name
	s.base.Store = &s.space
	return tenant{s, name}
}

// open returns a host whose folder has the module, which is a zip archive.
func (t tenant) open(ctx context.Context, module []byte) (command.Host, error) {
	files, err := zip.NewReader(bytes.NewReader(module), int64(len(module)))
	if err != nil {
		return command.Host{}, err
	}
	return workdir.Folder{Root: t.disk, Name: t.name, Files: files}.Open(ctx, t.base)
}

// empty returns a host with an empty folder, which is all that a bundle or a stored run needs.
func (t tenant) empty() (host command.Host, remove func(), err error) {
	dir, err := os.MkdirTemp(t.disk, "run-")
	if err != nil {
		return host, nil, err
	}
	host = t.base
	host.Dir = filepath.Join(dir, "files")
	host.RunsDir = filepath.Join(dir, "runs")
	remove = func() {
		if unsaved, err := command.FindUnsavedState(dir); unsaved == "" && err == nil {
			_ = os.RemoveAll(dir)
		}
	}
	return host, remove, os.Mkdir(host.Dir, 0o700)
}

// upload keeps a module if it is admitted, and describes it. The variables' schemas are enough to make a form.
func (t tenant) upload(ctx context.Context, module []byte) (*modules.Tree, error) {
	host, err := t.open(ctx, module)
	if err != nil {
		return nil, err
	}
	tree, err := command.Inspect{Host: host}.Run(ctx)
	if err == nil {
		err = host.Admit(ctx, tree)
	}
	if err != nil {
		return nil, err
	}
	return tree, t.space.Save(ctx, "module", module)
}

// plan saves a bundle under its digest.
func (t tenant) plan(ctx context.Context, values map[string]json.RawMessage) (*command.Result, error) {
	module, err := t.space.Load(ctx, "module")
	if err != nil {
		return nil, err
	}
	host, err := t.open(ctx, module)
	if err != nil {
		return nil, err
	}
	out, remove, err := t.empty()
	if err != nil {
		return nil, err
	}
	defer remove()
	args := arguments.Plan{Bundle: filepath.Join(out.Dir, "bundle")}
	for name, value := range values {
		args.Vars = append(args.Vars, arguments.Value(name, value))
	}
	result, err := command.Plan{Host: host, Args: args}.Run(ctx)
	if err != nil {
		return result, err
	}
	bundle, err := os.ReadFile(args.Bundle)
	if err != nil {
		return nil, err
	}
	return result, t.space.Save(ctx, result.BundleDigest, bundle)
}

// apply takes the digest that somebody has approved. It is the run's id too, so no replica applies it twice.
func (t tenant) apply(ctx context.Context, host command.Host, digest string) (*command.Result, error) {
	args := arguments.Apply{PlanFile: "bundle", BundleDigest: digest, RunID: strings.TrimPrefix(digest, "sha256:")}
	bundle, err := t.space.Load(ctx, digest)
	if err == nil {
		err = os.WriteFile(filepath.Join(host.Dir, args.PlanFile), bundle, 0o600)
	}
	if err != nil {
		return nil, err
	}
	return command.Apply{Host: host, Args: args}.Run(ctx)
}
