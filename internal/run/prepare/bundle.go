package prepare

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/run/bundle"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// MovedTo returns the options for another root module. The paths in them still lead to the same files.
func (o Options) MovedTo(dir string) Options {
	o.Vars, o.InitDefaults.BackendConfig = o.WithWholePaths(o.Vars, o.InitDefaults.BackendConfig)
	o.Dir = dir
	return o
}

// WithWholePaths makes the paths of a command's files absolute.
func (o Options) WithWholePaths(vars arguments.Vars, settings arguments.BackendConfig) (arguments.Vars, arguments.BackendConfig) {
	vars, settings = slices.Clone(vars), slices.Clone(settings)
	for i, v := range vars {
		if v.Path != "" {
			vars[i].Path = files.Resolve(o.Dir, v.Path)
		}
	}
	for i, entry := range settings {
		if name, _, isPair := strings.Cut(entry, "="); entry != "" && (!isPair || !hclsyntax.ValidIdentifier(name)) {
			settings[i] = files.Resolve(o.Dir, entry)
		}
	}
	return vars, settings
}

// Unpack is [bundle.Bundle.Unpack] for the run's folder, in its turn.
func (r Preparer) Unpack(ctx context.Context, b *bundle.Bundle, top string, checkout bool) (plan *planfile.File, differing []string, err error) {
	unlock, err := lockFolder(ctx, r.Options.Folder)
	defer unlock()
	if err != nil {
		return nil, nil, err
	}
	return b.Unpack(bundle.Target{Folder: r.Options.Folder, Top: top, Checkout: checkout})
}

// byFilesOfBundle puts back the modules that an init may have replaced since the bundle was unpacked.
func byFilesOfBundle(ctx context.Context, f step.Folder, b *bundle.Bundle) (step.Folder, error) {
	unlock, err := lockFolder(ctx, f.Project.Folder)
	defer unlock()
	if err == nil {
		err = b.PlaceModules(f.Project.Folder)
	}
	return f, cmp.Or(err, b.CheckFiles(f.Project.Folder))
}

// ForReplay returns a folder in which the plan of a killed apply can be applied again, and that plan. A bundle
// gets a private one, since the machine that had its files may be gone. Any other gets the one of [Preparer.ForRepair].
func (r Preparer) ForReplay(ctx context.Context, p Prepared, plan *planfile.File, vars arguments.Vars) (Prepared, *planfile.File, error) {
	b, err := bundle.Open(plan)
	if err != nil {
		return p, nil, err
	}
	if b == nil || b.NeedsItsPlace() {
		p.Folder, err = r.withProviders(ctx, p, plan)
		return p, plan, err
	}
	private, err := os.MkdirTemp(r.Private, "bundle-")
	if err != nil {
		return p, nil, err
	}
	top := files.Physical(filepath.Join(private, "files"))
	if err := cmp.Or(os.Mkdir(top, 0o700), b.Occupy(top)); err != nil {
		return p, nil, err
	}
	vars, _ = r.Options.WithWholePaths(vars, nil)
	r.Options = r.Options.MovedTo(bundle.RootIn(top))
	r.Options.Env = r.Options.Env.Without(func(name string) bool { return name == engine.EnvDataDir })
	r.Options.Cwd = ""
	r.Options.RunsDir = filepath.Join(private, "runs")
	if r.Options.Bounds != nil {
		r.Options.Bounds = files.Bounds{top}
	}
	plan, _, err = r.Unpack(ctx, b, top, false)
	if err != nil {
		return p, nil, err
	}
	p, err = r.ByPlan(ctx, Wants{Init: arguments.Init{Vars: vars}, Plan: plan})
	p.Folder = p.WithoutInit()
	return p, plan, err
}
