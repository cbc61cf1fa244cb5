package clicmd

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/mattn/go-shellwords"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/views"
)

// invocation is one use of a subcommand. Its Host is ready to run with.
type invocation struct {
	Config
	name string
	// document says that stdout is kept for a document, and the view goes to stderr.
	document bool
	options  arguments.View
	// backendConfig is for handing init over to the engine.
	backendConfig arguments.BackendConfig
	input         *bufio.Reader
	closers       []func()
}

func (inv *invocation) env() environ.Env { return environ.Or(inv.Host.Env) }

func (inv *invocation) close() {
	for _, closer := range slices.Backward(inv.closers) {
		closer()
	}
}

// handleSignals returns a context that the first interrupt ends. The second forces the stop.
func (inv *invocation) handleSignals() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	interrupts, broken := make(chan os.Signal, 2), make(chan os.Signal, 1)
	force, done := make(chan struct{}), make(chan struct{})
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	// Asking for it turns a closed stdout from the end of the process into a failed write.
	signal.Notify(broken, syscall.SIGPIPE)
	inv.Host.Force = force
	inv.closers = append(inv.closers, func() { signal.Stop(interrupts); signal.Stop(broken); close(done); cancel() })
	go func() {
		for _, act := range []func(){cancel, func() { close(force) }} {
			select {
			case <-interrupts:
				act()
			case <-done:
				return
			}
		}
	}()
	return ctx
}

// withEnvironmentArgs puts TF_CLI_ARGS_name and TF_CLI_ARGS before the arguments, in the engine's order.
func withEnvironmentArgs(env environ.Env, s subcommand, args []string) (_ []string, problems diags.Diagnostics) {
	names := []string{engine.EnvCLIArgs + "_" + s.name}
	if s.ofEngine {
		names = []string{engine.EnvCLIArgs, names[0]}
	}
	for _, name := range names {
		parser := shellwords.NewParser()
		words, err := parser.Parse(env.Get(name))
		if err != nil || parser.Position > 0 {
			problems.Fail(&diags.InvalidArgumentsError{}, "Cannot read "+name, "It has a quote that is not closed, or a shell operator that is not quoted.")
		}
		args = append(words, args...)
	}
	return args, problems
}

// readInitDefaults lets an init that runs by itself have the settings of
// TF_CLI_ARGS_init. Its other flags, such as -upgrade, are for an init that was asked for.
func (inv *invocation) readInitDefaults(ctx context.Context) diags.Diagnostics {
	args, problems := withEnvironmentArgs(inv.env(), subcommand{name: "init"}, nil)
	if len(args) == 0 || inv.name == "init" {
		return problems
	}
	options, more := arguments.ParseInit(markEngineFlags(ctx, inv, "init", new(arguments.Init).Flags(), args))
	for _, d := range more {
		d.Summary += " in TF_CLI_ARGS_init"
		problems.Add(d)
	}
	inv.Host.InitDefaults = command.InitDefaults{
		BackendConfig: options.Backend.Config, Reconfigure: options.Backend.Reconfigure,
		PluginDirs: options.PluginDirs, ReadOnlyLockFile: options.LockFile == engine.ReadOnlyLockFile,
	}
	return problems
}

// openView gives the host the view that the flags choose. There is one even when they are wrong.
func (inv *invocation) openView(args []string) diags.Diagnostics {
	options, problems := arguments.ParseView(args)
	if input, err := strconv.ParseBool(inv.env().Get(engine.EnvInput)); err == nil && !input || options.JSON {
		options.NoInput = true
	}
	options.NoColor = options.NoColor || inv.env().Get("NO_COLOR") != ""
	inv.options = options

	human := views.NewHuman(inv.Stdout)
	if inv.document {
		human = views.NewHuman(inv.Stderr)
	}
	human.Options = options
	human.Errors = inv.Stderr
	var terminal views.View = human
	if options.JSON && !inv.document {
		terminal = views.NewJSON(inv.Stdout)
	}
	inFiles, more := openFileViews(inv)
	problems.Add(more...)
	plugins, more := openPlugins(inv)
	// The files come first, so that they are up to date while the terminal is paused.
	inv.Host.View = views.Multi(slices.Concat(inFiles, []views.View{terminal, inv.Host.View}, plugins)...)
	if inv.Host.ViewTimeout == 0 {
		inv.Host.ViewTimeout = 24 * time.Hour // a pager may hold the output for as long as its reader likes
	}
	if !options.NoInput && inv.Host.AskVariable == nil {
		inv.Host.AskVariable = inv.askVariable
	}
	return append(problems, more...)
}

// refuse shows the mistakes in a command line, then a pointer to help.
func (inv *invocation) refuse(ctx context.Context, problems diags.Diagnostics) int {
	hint := fmt.Sprintf("For this command's flags, run: %s %s -help", inv.Name, inv.name)
	if inv.options.JSON && inv.document {
		inv.Host.View = views.NewJSON(inv.Stdout) // there will be no document
	}
	inv.showProblems(ctx, problems)
	if inv.options.JSON {
		inv.show(ctx, views.Log{Meta: views.Meta{Message: hint}})
	}
	result := views.NewResult(inv.name, problems)
	inv.show(ctx, views.Finished{Result: result})
	if !inv.options.JSON {
		fmt.Fprintf(inv.Stderr, "\n%s\n", hint)
	}
	return result.ExitCode
}

// conclude ends a command that is not one run. The members of report, a struct
// or nil, join those of the JSON result.
func (inv *invocation) conclude(ctx context.Context, problems diags.Diagnostics, report any) int {
	inv.showProblems(ctx, problems)
	result := views.NewResult(inv.name, problems)
	inv.show(ctx, views.Finished{Result: result, Report: jsontree.Marshal(report)})
	return result.ExitCode
}

func (inv *invocation) showProblems(ctx context.Context, problems diags.Diagnostics) {
	for _, d := range problems.Folded().Sorted() {
		inv.show(ctx, views.Diagnostic{Diagnostic: d})
	}
}

// show gives an event to the view. If that fails, there is nowhere to say so.
func (inv *invocation) show(ctx context.Context, event views.Event) {
	_ = inv.Host.View.Render(context.WithoutCancel(ctx), event)
}

// exitCode takes what a command's Run returns. The view has shown the error.
func exitCode(result *command.Result, _ error) int { return result.ExitCode }
