package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os/user"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/fleet"
)

func isRollout(operand string) bool {
	return strings.HasPrefix(operand, "tfrun-rollout-") || strings.HasPrefix(operand, "tfrun-drift-")
}

// workflowIDs takes an id as it is, and finds those of a folder's roots.
func (s *session) workflowIDs(ctx context.Context, operand string) (ids []string, err error) {
	if isRollout(operand) || strings.HasPrefix(operand, "tfrun-root-") {
		return []string{operand}, nil
	}
	found, _, err := s.source.roots(ctx, []string{operand})
	for _, root := range found {
		if !root.ReadOnly {
			ids = append(ids, fleet.WorkflowID(root))
		}
	}
	return ids, err
}

// find returns the latest run of each root that the operands name.
func (s *session) find(ctx context.Context, operands []string) (statuses []fleet.Status, err error) {
	for _, operand := range operands {
		ids, err := s.workflowIDs(ctx, operand)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			found, err := s.statusesOf(ctx, id)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", operand, err)
			}
			statuses = append(statuses, found...)
		}
	}
	return statuses, nil
}

func (s *session) statusesOf(ctx context.Context, id string) ([]fleet.Status, error) {
	if !isRollout(id) {
		status, err := s.client.Status(ctx, fleet.Run{WorkflowID: id})
		return []fleet.Status{status}, err
	}
	// List would give nothing, and no error, for a rollout that does not exist.
	if _, err := s.client.Temporal.DescribeWorkflow(ctx, id, ""); err != nil {
		return nil, err
	}
	return s.client.List(ctx, fleet.Filter{Rollout: id})
}

func (s *session) status(flags *flag.FlagSet) action {
	s.jsonFlag(flags)
	s.storeFlag(flags)
	s.source.flags(flags)
	diff := flags.Bool("diff", false, "show the diff of each plan that awaits approval")
	open := flags.Bool("open", false, "leave out the runs that have ended")

	return func(ctx context.Context, operands []string) error {
		if *diff && s.json {
			return errors.New("-diff is for people, and cannot go with -json")
		}
		if err := s.connect(ctx, slog.LevelError); err != nil {
			return err
		}
		statuses, err := s.find(ctx, operands)
		if len(operands) == 0 {
			statuses, err = s.client.List(ctx, fleet.Filter{Open: *open})
		}
		if err != nil {
			return err
		}
		shown := slices.DeleteFunc(statuses, func(status fleet.Status) bool { return *open && status.Phase.Done() })
		s.table(shown)
		for _, status := range shown {
			if *diff && status.Plan != nil {
				err = errors.Join(err, s.showPlan(ctx, status))
			}
		}
		return err
	}
}

func (s *session) approve(flags *flag.FlagSet) action {
	s.jsonFlag(flags)
	s.source.flags(flags)
	planID := flags.String("plan", "", "decide only if this `ID` is the plan that waits")
	decline := flags.Bool("decline", false, "decline instead")
	by := flags.String("by", "", "the `NAME` to record (default: the user's)")

	return func(ctx context.Context, operands []string) error {
		if len(operands) == 0 {
			return errors.New("name the roots whose plans to approve; `tfrun-fleet status -open` lists them")
		}
		if current, err := user.Current(); *by == "" && err == nil {
			*by = current.Username
		}
		if err := s.connect(ctx, slog.LevelError); err != nil {
			return err
		}
		statuses, err := s.find(ctx, operands)
		if err != nil {
			return err
		}
		kind, verb := "approved", "Approved"
		if *decline {
			kind, verb = "declined", "Declined"
		}
		decided := 0
		for _, status := range statuses {
			if status.Plan == nil || *planID != "" && *planID != status.Plan.ID {
				if len(operands) > 1 || !isRollout(operands[0]) {
					err = errors.Join(err, fmt.Errorf("%s: %w: it is %s", status.Root, fleet.ErrNotWaiting, describe(status)))
				}
				continue
			}
			decided++
			problem := s.client.Decide(ctx, status.Run, fleet.Decision{PlanID: status.Plan.ID, Approve: !*decline, By: *by})
			message := verb + " plan %s of " + strings.ReplaceAll(status.Root, "%", "%%") + ": " + counts(status) + "."
			err = errors.Join(err, s.announce(problem, kind, "plan_id", status.Plan.ID, message))
		}
		if decided == 0 && err == nil {
			return fleet.ErrNotWaiting
		}
		return err
	}
}

func (s *session) cancel(flags *flag.FlagSet) action {
	s.source.flags(flags)
	return func(ctx context.Context, operands []string) (err error) {
		if len(operands) == 0 {
			return errors.New("name the roots or rollouts to cancel")
		}
		if err := s.connect(ctx, slog.LevelError); err != nil {
			return err
		}
		for _, operand := range operands {
			ids, problem := s.workflowIDs(ctx, operand)
			for _, id := range ids {
				problem = errors.Join(problem, s.client.Cancel(ctx, id))
			}
			if problem := s.announce(problem, "cancelling", "id", operand, "Asked %s to stop."); problem != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", operand, problem))
			}
		}
		return err
	}
}
