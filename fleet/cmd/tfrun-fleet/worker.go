package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/worker"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/fleet"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

// secretPrefix keeps a request from naming any other variable of the worker's environment.
const secretPrefix = "TFRUN_SECRET_"

func (s *session) worker(flags *flag.FlagSet) action {
	s.storeFlag(flags)
	workDir := flags.String("work-dir", "", "the `FOLDER` of this machine's journals and checkouts (default: in the user's cache folder)")
	engine := flags.String("engine", "", "the engine for roots that name none: terraform, tofu, either with @VERSION, or a path")
	concurrency := flags.Int("concurrency", 4, "how many plans and applies this process runs at once")

	return func(ctx context.Context, _ []string) error {
		if *concurrency < 1 {
			return errors.New("-concurrency must be at least 1")
		}
		store, err := fleet.OpenStore(ctx, s.store)
		if err != nil {
			return err
		}
		defer store.Close()
		if err := s.connect(ctx, slog.LevelWarn); err != nil {
			return err
		}
		logger := slog.New(slog.NewTextHandler(s.stderr, nil))
		// A root gets the secrets that it names, and no others.
		env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, secretPrefix) })
		host := worker.New(s.client.Temporal, s.client.TaskQueue, worker.Options{
			MaxConcurrentActivityExecutionSize: *concurrency,
			MaxHeartbeatThrottleInterval:       2 * time.Second,
			WorkerStopTimeout:                  5 * time.Second,
		})
		broker := &plugin.Broker{Helper: helper}
		w, err := fleet.Register(host, s.client.Temporal, fleet.WorkerOptions{
			WorkDir: *workDir, Store: store, Secret: secretFromEnvironment,
			Configure: func(root fleet.Root, host *command.Host) {
				host.Env = env
				host.View = views.NewSlog(logger.With("root", root.Name))
				host.Engine = cmp.Or(host.Engine, *engine)
				host.Broker = broker
			},
		})
		if err != nil {
			return err
		}
		defer w.Close()
		logger.Info("The worker is starting", "machine", w.Machine(), "task_queue", s.client.TaskQueue)
		stop := make(chan any)
		defer context.AfterFunc(ctx, func() { close(stop) })()
		return host.Run(stop)
	}
}

func secretFromEnvironment(_ context.Context, name string) (string, error) {
	text, found := os.LookupEnv(secretPrefix + name)
	if !found {
		return "", diags.Failure(&diags.InvalidArgumentsError{}, "No such secret", fmt.Sprintf("Set %s in every worker's environment.", secretPrefix+name))
	}
	return text, nil
}
