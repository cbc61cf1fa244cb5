package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/tfrun-sdk/tfrun/fleet"
	"github.com/tfrun-sdk/tfrun/views"
)

func (s *session) requestFlags(flags *flag.FlagSet) *fleet.Request {
	var r fleet.Request
	s.jsonFlag(flags)
	s.source.flags(flags)
	s.source.filterFlags(flags)
	flags.IntVar(&r.Concurrency, "concurrency", 0, "how many roots are in progress at once (default 10)")
	flags.DurationVar(&r.Options.LockTimeout, "lock-timeout", 0, "how long to wait for a lock, or for another run of a state (default 1h)")
	flags.DurationVar(&r.Options.HeartbeatTimeout, "heartbeat-timeout", 0, "how long a worker may be silent before it counts as dead (default 20s)")
	return &r
}

// prepare reads the roots into the request, and connects once the request is valid.
func (s *session) prepare(ctx context.Context, request *fleet.Request, dirs []string) error {
	found, warnings, err := s.source.roots(ctx, dirs)
	if err != nil {
		return err
	}
	for _, d := range warnings {
		fmt.Fprintln(s.stderr, "Warning:", views.SafeText(d.String()))
	}
	if len(found) == 0 {
		s.conclude(ctx, "", fleet.Report{Roots: []fleet.Status{}})
		return exitStatus(0)
	}
	request.Roots = found
	if err := request.Validate().Err(); err != nil {
		return err
	}
	return s.connect(ctx, slog.LevelError)
}

func (s *session) apply(flags *flag.FlagSet) action {
	request := s.requestFlags(flags)
	s.storeFlag(flags)
	flags.BoolVar(&request.Options.AutoApprove, "auto-approve", false, "apply whatever is planned")
	flags.DurationVar(&request.Options.ApprovalTimeout, "approval-timeout", 0, "decline a plan that has waited this long (default: never)")
	flags.DurationVar(&request.Options.MachineTimeout, "machine-timeout", 0, "how long an apply waits for a dead worker's successor (default 10m)")
	destroy := flags.Bool("destroy", false, "destroy the roots, in reverse order")
	detach := flags.Bool("detach", false, "print the rollout's id, and do not wait")

	return func(ctx context.Context, dirs []string) error {
		if *destroy {
			request.Options.Operation = fleet.Destroy
		}
		if err := s.prepare(ctx, request, dirs); err != nil {
			return err
		}
		return s.runRollout(ctx, *request, *detach)
	}
}

func (s *session) plan(flags *flag.FlagSet) action {
	request := s.requestFlags(flags)
	s.storeFlag(flags)
	flags.BoolVar(&s.detailedExitCode, "detailed-exitcode", false, "exit with 2 when any root has changes")
	return func(ctx context.Context, dirs []string) error {
		request.Options.Operation = fleet.Preview
		if err := s.prepare(ctx, request, dirs); err != nil {
			return err
		}
		return s.runRollout(ctx, *request, false)
	}
}

func (s *session) drift(flags *flag.FlagSet) action {
	request := s.requestFlags(flags)
	every := flags.Duration("every", 0, "check at this interval, on a schedule that Temporal keeps")
	name := flags.String("name", "", "the schedule's name; -every replaces a schedule of the same name")
	stop := flags.Bool("stop", false, "delete the schedule")

	return func(ctx context.Context, dirs []string) error {
		request.Options.Operation = fleet.Drift
		switch {
		case *stop && (*every != 0 || len(dirs) > 0):
			return errors.New("-stop deletes a whole schedule, so it takes no folder and no -every")
		case *name != "" && !*stop && *every == 0:
			return errors.New("-name needs -every or -stop")
		}
		schedule := cmp.Or(*name, "default")
		if *stop {
			err := s.connect(ctx, slog.LevelError)
			if err == nil {
				err = s.client.UnscheduleDrift(ctx, schedule)
			}
			return s.announce(err, "unscheduled", "schedule", schedule, "Deleted the schedule %s.")
		}
		if err := s.prepare(ctx, request, dirs); err != nil {
			return err
		}
		if *every == 0 {
			return s.runRollout(ctx, *request, false)
		}
		err := s.client.ScheduleDrift(ctx, schedule, *every, *request)
		return s.announce(err, "scheduled", "schedule", schedule, "The schedule %s now checks these roots. `tfrun-fleet status` shows what it finds.")
	}
}

// runRollout starts a rollout and follows it to its end.
func (s *session) runRollout(ctx context.Context, request fleet.Request, detach bool) error {
	id, err := s.client.Start(ctx, request)
	if err := s.announce(err, "started", "rollout", id, "Started %s."); err != nil {
		return err
	}
	pollers, err := s.client.Temporal.DescribeTaskQueue(ctx, s.client.TaskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	if err == nil && len(pollers.GetPollers()) == 0 {
		fmt.Fprintf(s.stderr, "No worker polls the task queue %q yet. The rollout waits for `tfrun-fleet worker`.\n", s.client.TaskQueue)
	}
	if detach {
		return nil
	}
	report, err := s.follow(ctx, id)
	if err != nil {
		return fmt.Errorf("stopped following the rollout: %w\nIf it has not ended, it goes on: see `tfrun-fleet status %s`, or `tfrun-fleet cancel %[2]s`", cmp.Or(ctx.Err(), err), id)
	}
	s.conclude(ctx, id, report)
	has := func(phase fleet.Phase) bool {
		return slices.ContainsFunc(report.Roots, func(root fleet.Status) bool { return root.Phase == phase })
	}
	switch {
	case report.Err() != nil:
		return exitStatus(1)
	case has(fleet.Drifted), s.detailedExitCode && has(fleet.Planned):
		return exitStatus(2)
	}
	return nil
}

// follow prints what changes among the open runs until the rollout ends.
func (s *session) follow(ctx context.Context, id string) (report fleet.Report, err error) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		report, err = s.client.Wait(ctx, id)
	}()
	shown := map[fleet.Run]string{}
	for {
		select {
		case <-ended:
			return report, err
		case <-time.After(time.Second):
		}
		open, _ := s.client.List(ctx, fleet.Filter{Rollout: id, Open: true}) // Wait reports a server that stays away
		for _, status := range open {
			if now := describe(status); shown[status.Run] != now {
				shown[status.Run] = now
				s.update(ctx, status)
			}
		}
	}
}
