package clicmd

import (
	"context"
	"os/exec"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/scratch"
	"github.com/tfrun-sdk/tfrun/views"
)

// orEnginePrompt runs a command. If it stops at a question that only the engine
// can put (a state migration, or a plan on a remote service) and prompts are on,
// the engine gets the terminal in place of that error. It does not while a file or
// a plugin takes the events, since those would record a failure whatever came next.
func orEnginePrompt(ctx context.Context, inv *invocation, flags []arguments.Flag, vars arguments.Vars, needsEngine func(error) bool, run func(command.Host) (*command.Result, error)) int {
	if inv.options.NoInput || inv.options.JSONInto != "" || len(inv.options.Plugins) > 0 {
		return exitCode(run(inv.Host))
	}
	host := inv.Host
	host.NoRemoteApproval = true
	host.View = views.Func(func(ctx context.Context, event views.Event) error {
		if e, ok := event.(views.Diagnostic); ok && needsEngine(e.Diagnostic.Cause) {
			return nil
		}
		return inv.Host.View.Render(ctx, event)
	})
	result, err := run(host)
	if !needsEngine(err) {
		return result.ExitCode
	}
	status, err := handOver(ctx, inv, flags, vars)
	if err != nil {
		var problems diags.Diagnostics
		problems.AddError(err)
		return inv.conclude(ctx, problems, nil)
	}
	return status
}

// handOver runs the same command on the plain engine. Values still travel in private files.
func handOver(ctx context.Context, inv *invocation, flags []arguments.Flag, vars arguments.Vars) (int, error) {
	found, err := command.Version{Host: inv.Host}.Run(ctx)
	if err != nil {
		return 0, err
	}
	private, err := scratch.NewGuarded()
	if err != nil {
		return 0, err
	}
	defer private.Remove() //nolint:errcheck // a later sweep tries again
	commands, err := withVariables(inv.Host, found, vars, private.Path)
	if err != nil {
		return 0, err
	}
	dir := files.Resolve(inv.Host.Dir, ".")
	settings, _ := inputs.ReadBackendConfig(nil, dir, slices.Concat(inv.Host.InitDefaults.BackendConfig, inv.backendConfig)) // the run that has just ended has checked them
	backendFiles, err := settings.Files.Write(private.Path, "backend")
	if err != nil {
		return 0, err
	}
	env := engineEnv(inv.Host).Without(engine.IsCLIArgs)
	return inv.runAttached(found.Path, commands.Interactive(dir, inv.name, flags, backendFiles, inv.options.NoColor), env)
}

// withVariables writes the host's variables and the others into a private folder, for the plain engine's command lines.
func withVariables(host command.Host, found command.Engine, vars arguments.Vars, private string) (commands engine.Commands, err error) {
	commands.Engine = &engine.Engine{Name: found.Name, Version: found.Version}
	root, _ := config.Load(files.Resolve(host.Dir, "."), commands.Engine.IsOpenTofu()) // the engine reports mistakes
	values, _ := inputs.ReadVariables(root, environ.Or(host.Env), slices.Concat(host.Vars, vars), &redact.Set{})
	commands.VarFiles, err = values.Files.Write(private, "vars")
	return commands, err
}

// engineEnv is the host's environment and workspace, and these NAME=VALUE entries, for the plain engine.
func engineEnv(host command.Host, more ...string) environ.Env {
	env := environ.Or(host.Env)
	if host.Workspace != "" {
		env = env.With(engine.EnvWorkspace, host.Workspace)
	}
	for name, value := range environ.Env(more).Map() {
		env = env.With(name, value)
	}
	return env
}

// runAttached runs the engine on the command's own streams. It shares the
// terminal, from which it gets each Ctrl-C by itself.
func (c Config) runAttached(path string, args, env []string) (int, error) {
	cmd := exec.Command(path, args...)
	cmd.Env = env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	if status := cmd.ProcessState.ExitCode(); status >= 0 {
		return status, nil
	}
	return 1, nil
}
