// Command tfrun-fleet runs a fleet's workers, and starts, approves and follows its
// rollouts. docs/fleet.md is its manual.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	_ "gocloud.dev/blob/s3blob"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/fleet"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

// helper is this program, which serves an apply's providers and logs their work.
var helper string

func main() {
	helper = plugin.Helper()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// action carries out a subcommand once its flags are set.
type action func(ctx context.Context, operands []string) error

type subcommand struct {
	name, operands, summary string
	declare                 func(*session, *flag.FlagSet) action
}

var subcommands = []subcommand{
	{"worker", "", "Plan and apply for the fleet, until stopped", (*session).worker},
	{"plan", "DIR...", "Plan roots, each with the planned outputs of those before it", (*session).plan},
	{"apply", "DIR...", "Apply or destroy roots, in dependency order", (*session).apply},
	{"approve", "ROOT...", "Approve or decline the plans that wait", (*session).approve},
	{"status", "[ROOT|ROLLOUT]...", "Show where runs stand", (*session).status},
	{"drift", "DIR...", "Check roots for drift, now or on a schedule", (*session).drift},
	{"cancel", "ROOT|ROLLOUT...", "Stop runs, letting their engines save state", (*session).cancel},
}

// exitStatus ends the command with nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// session is what the subcommands have in common.
type session struct {
	stdout, stderr            io.Writer
	address, namespace, store string
	json, detailedExitCode    bool
	source                    source
	client                    fleet.Client
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	s := &session{stdout: stdout, stderr: stderr}
	err := s.dispatch(ctx, args)
	if s.client.Temporal != nil {
		s.client.Temporal.Close()
	}
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if s.json {
		s.emit(map[string]string{"type": "result", "status": "failed", "error": err.Error()})
	}
	fmt.Fprintln(stderr, "Error:", views.SafeText(err.Error()))
	return 1
}

func (s *session) dispatch(ctx context.Context, args []string) error {
	if len(args) == 0 {
		usage(s.stderr)
		return exitStatus(1)
	}
	switch strings.TrimLeft(args[0], "-") {
	case "h", "help":
		usage(s.stdout)
		return nil
	case "version":
		fmt.Fprintln(s.stdout, "tfrun-fleet, with tfrun", command.SDKVersion())
		return nil
	}
	i := slices.IndexFunc(subcommands, func(c subcommand) bool { return c.name == args[0] })
	if i < 0 {
		return fmt.Errorf("there is no subcommand %q; flags go after the subcommand, and `tfrun-fleet help` lists them", args[0])
	}
	c := subcommands[i]
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&s.address, "address", client.DefaultHostPort, "Temporal's `HOST:PORT`")
	flags.StringVar(&s.namespace, "namespace", client.DefaultNamespace, "Temporal's namespace")
	flags.StringVar(&s.client.TaskQueue, "task-queue", fleet.DefaultTaskQueue, "the workers' task queue")
	act := c.declare(s, flags)
	operands, err := parse(flags, args[1:])
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintf(s.stdout, "Usage: tfrun-fleet %s [flags] %s\n\n%s.\n\n", c.name, c.operands, c.summary)
		flags.SetOutput(s.stdout)
		flags.PrintDefaults()
		return nil
	case err != nil:
		return fmt.Errorf("%w; see `tfrun-fleet %s -help`", err, c.name)
	case c.operands == "" && len(operands) > 0:
		return fmt.Errorf("%s takes only flags, and %q is not one", c.name, operands[0])
	}
	return act(ctx, operands)
}

func usage(w io.Writer) {
	fmt.Fprint(w, "Usage: tfrun-fleet SUBCOMMAND [-address=HOST:PORT] [flags] [operands]\n\n")
	for _, c := range subcommands {
		fmt.Fprintf(w, "  %-8s  %s\n", c.name, c.summary)
	}
	fmt.Fprint(w, "\nA ROOT is its folder or its workflow's id, and a ROLLOUT is the id that apply prints.\nEach subcommand takes -help.\n")
}

// parse takes flags after operands too, so that a late -auto-approve is not read as a folder.
func parse(flags *flag.FlagSet, args []string) (operands []string, err error) {
	for {
		if err := flags.Parse(args); err != nil || flags.NArg() == 0 {
			return operands, err
		}
		if used := len(args) - flags.NArg(); used > 0 && args[used-1] == "--" {
			return append(operands, flags.Args()...), nil
		}
		operands = append(operands, flags.Arg(0))
		args = flags.Args()[1:]
	}
}

func (s *session) jsonFlag(flags *flag.FlagSet) {
	flags.BoolVar(&s.json, "json", false, "write one JSON object on each line")
}

func (s *session) storeFlag(flags *flag.FlagSet) {
	flags.StringVar(&s.store, "store", "", "the `FOLDER` or s3:// URL that carries saved plans (default: in the user's cache folder)")
}

func (s *session) connect(ctx context.Context, level slog.Level) error {
	logger := slog.New(slog.NewTextHandler(s.stderr, &slog.HandlerOptions{Level: level}))
	c, err := client.DialContext(ctx, client.Options{HostPort: s.address, Namespace: s.namespace, Logger: log.NewStructuredLogger(logger)})
	if err != nil {
		return fmt.Errorf("cannot reach Temporal at %s; start it, or set -address: %w", s.address, err)
	}
	s.client.Temporal = c
	return nil
}

func (s *session) emit(line any) {
	_ = json.NewEncoder(s.stdout).Encode(line) // a closed pipe must not hide the exit status
}
