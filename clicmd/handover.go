package clicmd

import (
	"context"
	"os"
	"os/exec"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/inputs"
	"github.com/tfrun-sdk/tfrun/internal/redact"
	"github.com/tfrun-sdk/tfrun/views"
)

// orEnginePrompt runs a command. If it stops at a question that only the engine
// can put (a state migration, or a plan on a remote service) and prompts are on,
// the engine gets the terminal in place of that error. It does not while a file or
// a plugin takes the events, since those would record a failure whatever came next.
func (inv *invocation) orEnginePrompt(ctx context.Context, flags []arguments.Flag, vars arguments.Vars, needsEngine func(error) bool, run func(command.Host) (*command.Result, error)) int {
	if inv.options.NoInput || inv.options.JSONInto != "" || len(inv.options.Plugins) > 0 {
		return exitCode(run(inv.Host))
	}
	host := inv.Host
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
	status, err := inv.handOver(ctx, flags, vars)
	if err != nil {
		var problems diags.Diagnostics
		problems.AddError(err)
		return inv.conclude(ctx, problems, nil)
	}
	return status
}

// handOver runs the same command on the plain engine. Values still travel in private files.
func (inv *invocation) handOver(ctx context.Context, flags []arguments.Flag, vars arguments.Vars) (int, error) {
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
	dir := config.Resolve(inv.Host.Dir, ".")
	root, _ := config.Load(dir, found.Name == engine.OpenTofu)
	values, _ := inputs.ReadVariables(root, inv.env(), vars, &redact.Set{})
	settings, _ := inputs.ReadBackendConfig(dir, inv.backendConfig)
	args := append([]string{inv.name}, engine.Args(flags, "plan", "apply")...)
	if inv.name == "init" {
		args = append([]string{inv.name}, engine.Args(flags, "init")...)
	}
	for flag, files := range map[string]inputs.Files{"var-file": values.Files, "backend-config": settings.Files} {
		paths, err := files.Write(private, flag)
		if err != nil {
			return 0, err
		}
		for _, path := range paths {
			args = append(args, "-"+flag+"="+path)
		}
	}
	if inv.options.NoColor {
		args = append(args, "-no-color")
	}
	env := inv.env().Without(engine.IsCLIArgs)
	if inv.Host.Workspace != "" {
		env = env.With("TF_WORKSPACE", inv.Host.Workspace)
	}
	return inv.runAttached(found.Path, slices.Insert(args, 0, "-chdir="+dir), env)
}

// runAttached runs the engine on the command's own streams. It shares the
// terminal, from which it gets each Ctrl-C by itself.
func (c Config) runAttached(path string, args, env []string) (int, error) {
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, c.Stdin, c.Stdout, c.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	if status := cmd.ProcessState.ExitCode(); status >= 0 {
		return status, nil
	}
	return 1, nil
}
