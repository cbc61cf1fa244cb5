package clicmd

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mitchellh/cli"
	"github.com/posener/complete"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/safetext"
)

const globalHelp = `
Any other command goes to the engine unchanged.

Flags before the command:
  -chdir=DIR          Work in another folder.
  -engine=NAME|PATH   Use terraform, tofu, either with @VERSION, or a binary.
                      The default is TFRUN_ENGINE, or one on PATH that meets
                      required_version, or else a download.`

// Main is the tfrun program, given the arguments after its name. It returns the
// exit status. For a command that is not tfrun's, the engine replaces the process.
func Main(args []string) int {
	config := Config{Host: command.Host{Download: download()}}.withDefaults()
	args = takeGlobalFlags(&config.Host, args)
	commands := Commands(config)

	if len(args) > 0 && slices.Contains([]string{"-v", "-version", "--version"}, args[0]) {
		args[0] = "version"
	}
	if len(args) > 0 && commands[args[0]] == nil && !strings.HasPrefix(args[0], "-") && os.Getenv("COMP_LINE") == "" {
		return passThrough(config, args)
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
func takeGlobalFlags(host *command.Host, args []string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name, value, hasValue := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		field := map[string]*string{"chdir": &host.Dir, "engine": &host.Engine}[name]
		if field == nil || !hasValue && len(args) == 1 {
			break
		}
		if args = args[1:]; !hasValue {
			value, args = args[0], args[1:]
		}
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

func passThrough(config Config, args []string) int {
	// Commands such as fmt work on an engine that the configuration would not accept.
	offline := config.Host
	offline.Download = nil
	found, err := command.Version{Host: config.Host}.Run(context.Background())
	for _, name := range []string{"terraform", "tofu"} {
		if offline.Engine = name; err != nil && config.Host.Engine == "" && os.Getenv("TFRUN_ENGINE") == "" {
			if other, otherErr := (command.Version{Host: offline}).Run(context.Background()); otherErr == nil {
				found, err = other, nil
			}
		}
	}
	if config.Host.Dir != "" {
		args = append([]string{"-chdir=" + config.Host.Dir}, args...)
	}
	status := 1
	if err == nil {
		status, err = becomeEngine(config, found.Path, args)
	}
	if err != nil {
		var problems diags.Diagnostics
		problems.AddError(err)
		fmt.Fprintln(config.Stderr, "Error:", problems.Err())
		return 1
	}
	return status
}
