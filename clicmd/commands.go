package clicmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/mitchellh/cli"
	"github.com/posener/complete"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
)

// Config is what the commands share. The zero value is the process's own
// streams, folder and environment.
type Config struct {
	// Name is how help refers to the program. Empty means "tfrun".
	Name string
	// Host is the start of each command's host. A View in it gets the events
	// besides the view that the flags choose.
	Host command.Host
	// Variant chooses among those of a root's manifest, and for many roots selects those that have it.
	Variant        string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

func (c Config) withDefaults() Config {
	c.Name = cmp.Or(c.Name, "tfrun")
	c.Stdin = cmp.Or[io.Reader](c.Stdin, os.Stdin)
	c.Stdout, c.Stderr = cmp.Or[io.Writer](c.Stdout, os.Stdout), cmp.Or[io.Writer](c.Stderr, os.Stderr)
	c.Host.EngineLog = cmp.Or(c.Host.EngineLog, c.Stderr)
	if c.Host.Progress == nil {
		c.Host.Progress = progressOn(c.Stderr)
	}
	return c
}

// Commands returns the commands by name, for the Commands of a cli.CLI. A host
// may mount any of them, under any name.
func Commands(config Config) map[string]cli.CommandFactory {
	factories := map[string]cli.CommandFactory{}
	for _, s := range []subcommand{
		planCommand(),
		applyCommand(),
		destroyCommand(),
		allPlanCommand(), allApplyCommand(), allDestroyCommand(), allListCommand(), allRecoverCommand(),
		allInitCommand(), allValidateCommand(), allOutputCommand(), allTestCommand(), allExecCommand(),
		initCommand(),
		validateCommand(), inspectCommand(),
		outputCommand(),
		showCommand(), explainCommand(),
		gatherCommand(),
		movesCommand(), splitCommand(),
		upgradeCommand(),
		runsCommand(),
		attachCommand(),
		recoverCommand(),
		cacheCommand(),
		versionCommand(),
	} {
		s.config = config.withDefaults()
		factories[s.name] = func() (cli.Command, error) { return s, nil }
	}
	factories["all"] = func() (cli.Command, error) {
		return group{"Run a command in all the roots of a repository", config.withDefaults().Name + " all"}, nil
	}
	return factories
}

// group is a cli.Command that only has subcommands.
type group struct{ synopsis, name string }

func (g group) Synopsis() string { return g.synopsis }
func (g group) Run([]string) int { return cli.RunResultHelp }

func (g group) Help() string {
	return fmt.Sprintf("Usage: %s SUBCOMMAND [flags] [DIR...]\n\n%s.", g.name, g.synopsis)
}

// subcommand is a cli.Command.
type subcommand struct {
	name, synopsis string
	// operands and about complete the help.
	operands, about string
	flags           []arguments.Flag
	// ofEngine says that the engine has this command too, so TF_CLI_ARGS is meant for it.
	ofEngine bool
	// document says that stdout is kept for a document, and the view goes to stderr.
	document bool
	// report is document for a command whose -json is the event stream.
	report   bool
	manifest manifestUse
	// run returns the exit status.
	run func(ctx context.Context, inv *invocation, args []string) int

	config Config
}

// parsedBy makes a subcommand's run from a parser of its arguments, and from what it does with those that are valid.
func parsedBy[Args any](parse func([]string) (Args, diags.Diagnostics), run func(context.Context, *invocation, Args) int) func(context.Context, *invocation, []string) int {
	return func(ctx context.Context, inv *invocation, args []string) int {
		parsed, problems := parse(args)
		if problems.HasErrors() {
			return inv.refuse(ctx, problems)
		}
		return run(ctx, inv, parsed)
	}
}

func (s subcommand) Synopsis() string { return s.synopsis }

func (s subcommand) Help() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Usage: %s\n\n%s.\n", strings.TrimSpace(s.config.Name+" "+s.name+" [flags] "+s.operands), s.synopsis)
	if s.about != "" {
		fmt.Fprintf(&b, "\n%s\n", s.about)
	}
	b.WriteString("\nFlags:\n")
	for _, f := range slices.SortedFunc(slices.Values(s.flags), func(a, b arguments.Flag) int { return cmp.Compare(a.Name, b.Name) }) {
		fmt.Fprintf(&b, "  %s\n      %s%s\n", strings.TrimSuffix("-"+f.Name+"="+f.Argument, "="), f.Help, engineNote(f))
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func engineNote(f arguments.Flag) string {
	var engines []string
	if f.Terraform != "" {
		engines = append(engines, "Terraform "+f.Terraform)
	}
	if f.OpenTofu != "" {
		engines = append(engines, "OpenTofu "+f.OpenTofu)
	}
	if engines == nil {
		return ""
	}
	return " Needs " + strings.Join(engines, " or ") + "."
}

func (s subcommand) AutocompleteArgs() complete.Predictor {
	if strings.Contains(s.operands, "PLAN") {
		return complete.PredictFiles("*")
	}
	return complete.PredictNothing
}

func (s subcommand) AutocompleteFlags() complete.Flags {
	flags := complete.Flags{}
	for _, f := range s.flags {
		switch f.Argument {
		case "", "false":
			flags["-"+f.Name] = complete.PredictNothing
		case "PATH", "FILE", "DIR":
			flags["-"+f.Name] = complete.PredictFiles("*")
		default:
			flags["-"+f.Name] = complete.PredictAnything
		}
	}
	return flags
}

func (s subcommand) Run(args []string) int {
	inv := &invocation{Config: s.config, name: s.name}
	defer inv.close()
	ctx := inv.handleSignals()
	if inv.Host.View == nil {
		inv.Host.NoPlanDocument = true // which only a view of the host's own could read
	}
	if inForeground() {
		inv.Host.Terminal = true
		signal.Ignore(syscall.SIGHUP) // the engine inherits this, and so outlives a closed terminal
	}
	if strings.HasPrefix(s.name, "all ") && inv.Variant != "" {
		args = append([]string{"-variant=" + inv.Variant}, args...)
	}
	args, problems := withEnvironmentArgs(inv.env(), s, args)
	if s.name == "upgrade" && inv.Variant != "" {
		problems.Fail(&diags.InvalidArgumentsError{}, "Cannot upgrade one variant", "A folder's variants share its files, so an upgrade takes them all. Leave out -variant.")
	}
	if s.ofEngine {
		args = markEngineFlags(ctx, inv, s.name, s.flags, args)
	}
	problems.Add(inv.readInitDefaults(ctx)...)
	view, _ := arguments.ParseView(args) // openView reports the mistakes
	inv.document = s.document || s.report && !view.JSON
	problems.Add(inv.openView(args)...)
	if !problems.HasErrors() {
		problems.AddError(inv.followManifest(ctx, s.manifest, args))
	}
	if problems.HasErrors() {
		return inv.refuse(ctx, problems)
	}
	return s.run(ctx, inv, args)
}
