package clicmd

import (
	"context"
	"os"
	"os/exec"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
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
	private, err := os.MkdirTemp("", "tfrun-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(private)

	// The run that has just ended has checked all of these.
	dir := files.Resolve(inv.Host.Dir, ".")
	commands := engine.Commands{Engine: &engine.Engine{Name: found.Name, Version: found.Version}}
	root, _ := config.Load(dir, commands.Engine.IsOpenTofu())
	values, _ := inputs.ReadVariables(root, inv.env(), vars, &redact.Set{})
	commands.VarFiles, err = values.Files.Write(private, "vars")
	if err != nil {
		return 0, err
	}
	settings, _ := inputs.ReadBackendConfig(dir, inv.backendConfig)
	backendFiles, err := settings.Files.Write(private, "backend")
	if err != nil {
		return 0, err
	}
	env := inv.env().Without(engine.IsCLIArgs)
	if inv.Host.Workspace != "" {
		env = env.With(engine.EnvWorkspace, inv.Host.Workspace)
	}
	return inv.runAttached(found.Path, commands.Interactive(dir, inv.name, flags, backendFiles, inv.options.NoColor), env)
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
