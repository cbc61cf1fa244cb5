package prepare

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/cliconfig"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Registry is command.Registry.
type Registry struct {
	Tokens  map[string]string
	Mirrors []cliconfig.Method
}

// CheckPlaces refuses a host whose paths do not fit its bounds.
func (o Options) CheckPlaces() error {
	if o.Bounds == nil {
		return nil
	}
	for _, dir := range []string{o.Dir, cmp.Or(o.Cwd, o.Dir), o.DataDir()} {
		if o.Bounds.Check(dir) != nil {
			return report.InvalidArguments("A folder is outside the run's top", "Host.Top must hold Host.Dir, Host.Cwd and the data directory, and %s leads out of it.", dir)
		}
	}
	journals, _ := o.Journals(false) // opening the journal reports it
	if o.Launch != nil && o.Bounds.IfEntered(journals.Dir) != nil {
		return report.InvalidArguments("The journals would be within the run's reach", "Put Host.RunsDir outside Host.Top.")
	}
	return nil
}

// WithOwnCLI returns the options with the engine's own configuration for this run, if the host's is not to be used as it is.
func (o Options) WithOwnCLI() (Options, error) {
	if o.OwnCLI != nil || o.Launch == nil && o.Registry.Mirrors == nil {
		return o, nil
	}
	var cli cliconfig.Config
	var err error
	if o.Launch == nil || o.Env.Get(engine.EnvCLIConfig) != "" { // a launched run gets nothing from the host's home
		cli, err = cliconfig.Load(o.Env, o.engineRequest().NamesOpenTofu())
	}
	if o.Registry.Mirrors != nil {
		cli.Methods = o.Registry.Mirrors
	}
	if o.Launch != nil {
		// The configuration could alter a shared cache, and could put providers or settings of its own in its home.
		cli.PluginCacheDir = ""
		cli.DevOverrides = nil
		o.Env = o.Env.Without(func(name string) bool { return name == engine.EnvPluginCache || name == "TMPDIR" }).With(engine.EnvCLIConfig, os.DevNull)
	}
	if cli.Methods == nil {
		cli.Methods = []cliconfig.Method{{Kind: "direct"}}
	}
	cli.Methods = slices.Clone(cli.Methods)
	for i, method := range cli.Methods {
		if method.Path != "" {
			cli.Methods[i].Path = files.Physical(files.Resolve(o.Dir, method.Path))
		}
	}
	o.OwnCLI = &cli
	if err != nil {
		return o, report.InvalidArguments("Cannot read the CLI configuration", "The cause: %s.", err)
	}
	return o, nil
}

// Site says how the run's processes are started. It makes the files that they need.
func (r Preparer) Site() (engine.Site, error) {
	o := r.Options
	site := engine.Site{Launch: o.Launch, Folders: o.Bounds, Private: r.Private}
	for _, host := range slices.Sorted(maps.Keys(o.Registry.Tokens)) {
		r.Record.Secrets.Add(o.Registry.Tokens[host])
		site.Fetching = append(site.Fetching, engine.TokenVariable(host)+"="+o.Registry.Tokens[host])
	}
	if o.OwnCLI == nil {
		return site, nil
	}
	var err error
	if r.Private != "" {
		r.Record.Secrets.Add(slices.Collect(maps.Values(o.OwnCLI.Tokens))...)
		path := filepath.Join(r.Private, "cli.tfrc")
		site.Fetching = site.Fetching.With(engine.EnvCLIConfig, path)
		err = os.WriteFile(path, o.OwnCLI.Text(), 0o600)
	}
	if err != nil || o.Launch == nil {
		return site, err
	}
	mirrors := slices.Clone(o.InitDefaults.PluginDirs)
	for _, method := range o.OwnCLI.Methods {
		mirrors = append(mirrors, method.Path)
	}
	for _, dir := range mirrors {
		if dir = files.Resolve(o.Dir, dir); o.Bounds.IfEntered(dir) == nil {
			site.Mirrors = append(site.Mirrors, dir)
		}
	}
	journals, err := o.Journals(true)
	site.Home = filepath.Join(files.Physical(journals.Dir), ".site", "home")
	return site, errors.Join(err, os.MkdirAll(site.Home, 0o700))
}

// CheckStateFiles refuses a local state that a launched engine could not reach. It would plan from nothing, and save into nothing.
func (o Options) CheckStateFiles(paths ...string) error {
	for _, path := range paths {
		if o.Launch != nil && path != "" && path != "-" && o.Bounds.Check(files.Resolve(o.Dir, path)) != nil {
			return report.InvalidArguments("The state is outside the run's top", "Under Host.Launch a local state must lie within Host.Top, and %s does not. Use a backend or Host.Store.", path)
		}
	}
	return nil
}
