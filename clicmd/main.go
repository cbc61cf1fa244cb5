package clicmd

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mitchellh/cli"
	"github.com/posener/complete"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/pins"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/internal/sys/scratch"
	"github.com/tfrun-sdk/tfrun/plugin"
)

const globalHelp = `
Any other command goes to the engine unchanged, after init if it needs one.

Flags before the command:
  -chdir=DIR          Work in another folder.
  -engine=NAME|PATH   Use terraform, tofu, either with @VERSION, or a binary.
                      The default is TFRUN_ENGINE, or one that meets the
                      version files and required_version, or else a download.
  -variant=NAME       Use that variant of the root, or select all that have it.
  -require-workspace  Fail if the workspace does not exist, and do not create it.`

// Main is the tfrun program, given the arguments after its name. It returns the
// exit status. For a command that is not tfrun's, the engine replaces the process.
// An apply starts this program again as its helper, so call Main before anything else.
func Main(args []string) int {
	config := Config{Host: command.Host{Broker: &plugin.Broker{Helper: plugin.Helper()}, Download: download()}}.withDefaults()
	args = takeGlobalFlags(&config, args)
	commands := Commands(config)

	if len(args) > 0 && slices.Contains([]string{"-v", "-version", "--version"}, args[0]) {
		args[0] = "version"
	}
	if len(args) > 0 && commands[args[0]] == nil && !strings.HasPrefix(args[0], "-") && os.Getenv("COMP_LINE") == "" {
		status, err := giveToEngine(config, args)
		if err != nil {
			fmt.Fprintln(config.Stderr, "Error:", safetext.Terminal(err.Error()))
			return 1
		}
		return status
	}
	program := &cli.CLI{
		Name:     config.Name,
		Args:     args,
		Commands: commands,
		HelpFunc: func(commands map[string]cli.CommandFactory) string {
			_, list, _ := strings.Cut(cli.BasicHelpFunc(config.Name)(commands), "\n")
			return "Usage: tfrun [-chdir=DIR] [-engine=NAME|PATH] COMMAND [flags]\n" + list + globalHelp
		},
		HelpWriter:              config.Stdout,
		ErrorWriter:             config.Stderr,
		Autocomplete:            true,
		AutocompleteInstall:     "install-autocomplete",
		AutocompleteUninstall:   "uninstall-autocomplete",
		AutocompleteGlobalFlags: complete.Flags{"-chdir": complete.PredictDirs("*"), "-engine": complete.PredictSet("terraform", "tofu")},
	}
	status, err := program.Run()
	if err != nil {
		fmt.Fprintln(config.Stderr, safetext.Terminal(err.Error()))
		return 1
	}
	return status
}

// takeGlobalFlags sets the host from the flags before the command, and returns the rest.
func takeGlobalFlags(config *Config, args []string) []string {
	host := &config.Host
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name, value, hasValue := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		if name == "require-workspace" && !hasValue {
			host.RequireWorkspace = true
			args = args[1:]
			continue
		}
		field := map[string]*string{"chdir": &host.Dir, "engine": &host.Engine, "variant": &config.Variant}[name]
		if field == nil || !hasValue && len(args) == 1 {
			break
		}
		if !hasValue {
			args = args[1:]
			value = args[0]
		}
		args = args[1:]
		*field = value
	}
	if host.Dir != "" {
		host.Cwd, _ = os.Getwd() // without one, the engine starts in Dir
	}
	return slices.Clone(args)
}

// download permits downloads unless TFRUN_DOWNLOAD is "off".
func download() *command.Download {
	if os.Getenv("TFRUN_DOWNLOAD") == "off" {
		return nil
	}
	return &command.Download{
		Mirror:    os.Getenv("TFRUN_DOWNLOAD_MIRROR"),
		PublicKey: os.Getenv("TFRUN_DOWNLOAD_KEY"),
		Notify:    func(message string) { fmt.Fprintln(os.Stderr, safetext.Terminal(message)) },
	}
}

// anyEngine is the folder's engine or, unless one was named or pinned, any that is installed.
// Commands such as fmt work on an engine that the configuration would not accept.
func anyEngine(host command.Host) (command.Engine, error) {
	found, err := command.Version{Host: host}.Run(context.Background())
	if err == nil || host.Engine != "" || os.Getenv("TFRUN_ENGINE") != "" {
		return found, err
	}
	dir, _ := filepath.Abs(host.Dir) // without a working directory, no engine starts
	if len(pins.Read(nil, dir, os.Environ(), nil).ByEngine) > 0 {
		return found, err
	}
	host.Download = nil
	for _, name := range []string{engine.Terraform, engine.OpenTofu} {
		host.Engine = name
		if other, otherErr := (command.Version{Host: host}).Run(context.Background()); otherErr == nil {
			return other, nil
		}
	}
	return found, err
}

func giveToEngine(config Config, args []string) (status int, err error) {
	config.Host.Terminal = inForeground()
	inv := &invocation{Config: config, name: args[0]}
	_ = inv.readInitDefaults(context.Background()) // the engine's own init reports them
	if err := inv.followManifest(context.Background(), manifestUseOf(args), args); err != nil {
		return 1, err
	}
	if args[0] == "workspace" { // which is about the folder's selection
		inv.Host.Workspace = config.Host.Workspace
	}
	found, err := anyEngine(inv.Host)
	if err := cmp.Or(err, inv.chooseBroker().Err()); err != nil {
		return 1, err
	}
	served, stop := initFirst(inv.Config, args)
	if stop {
		return 1, nil
	}
	if len(inv.Host.Vars) > 0 {
		private, err := scratch.NewGuarded()
		if err != nil {
			return 1, err
		}
		defer private.Remove() //nolint:errcheck // the watchdog tries again
		commands, err := withVariables(inv.Host, found, nil, private.Path)
		if err != nil {
			return 1, err
		}
		args = commands.Any(args...).Args
		private.PassOn()
	}
	return becomeEngine(config, found.Path, append(engine.InFolder(config.Host.Dir), args...), engineEnv(inv.Host, served...))
}
