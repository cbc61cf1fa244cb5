package main

import (
	"context"
	"crypto/rand"
	"log"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// service has no database: the folder's journals are its record of runs.
type service struct {
	host command.Host

	mu   sync.Mutex
	live map[string]*run
}

// run is a run that this process is making or following.
type run struct {
	feed
	cancel context.CancelFunc
	// ticket holds one value while the run waits. Whoever takes it closes approved.
	ticket   chan struct{}
	approved chan struct{}
}

// start plans, and applies once the plan is approved.
func (s *service) start() (id string) {
	id = strings.ToLower(rand.Text()[:12])
	s.launch(id, func(ctx context.Context, host command.Host, r *run) (*command.Result, error) {
		return command.Apply{Host: host, Args: arguments.Apply{RunID: id}, Approve: r.awaitApproval}.Run(ctx)
	})
	return id
}

// attach replays a run from its journal, and follows it if it is still going.
func (s *service) attach(id string) *run {
	return s.launch(id, func(ctx context.Context, host command.Host, _ *run) (*command.Result, error) {
		return command.Attach{Host: host, ID: id}.Run(ctx)
	})
}

// resume picks up the runs that an earlier process left going.
func (s *service) resume(ctx context.Context) error {
	runs, err := command.Runs{Host: s.host}.Run(ctx)
	for _, info := range runs {
		if info.Status == views.Running {
			s.attach(info.ID)
		}
	}
	return err
}

// listed is one run in the service's list.
type listed struct {
	command.RunInfo
	// Doing says how far a run is that has not ended.
	Doing string `json:"doing,omitempty"`
}

// list returns the runs, oldest first. With an error it still returns those that could be read.
func (s *service) list(ctx context.Context) ([]listed, error) {
	runs, err := command.Runs{Host: s.host}.Run(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make([]listed, len(runs))
	for i, info := range runs {
		all[i].RunInfo = info
		if r := s.live[info.ID]; r != nil && info.Status == views.Running {
			all[i].Doing = r.doing()
		}
	}
	return all, err
}

// find returns nil when the folder has no such run.
func (s *service) find(ctx context.Context, id string) *run {
	s.mu.Lock()
	r := s.live[id]
	s.mu.Unlock()
	if r != nil {
		return r
	}
	runs, _ := command.Runs{Host: s.host}.Run(ctx) // one that cannot be read is not found
	if !slices.ContainsFunc(runs, func(info command.RunInfo) bool { return info.ID == id }) {
		return nil
	}
	return s.attach(id)
}

// launch does the work in the background, unless the run is live already. The
// context is the run's own, so that a closed browser tab cancels nothing.
func (s *service) launch(id string, work func(context.Context, command.Host, *run) (*command.Result, error)) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.live[id]; r != nil {
		return r
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &run{cancel: cancel, ticket: make(chan struct{}, 1), approved: make(chan struct{})}
	s.live[id] = r
	host := s.host
	host.View = &r.feed
	go func() {
		defer cancel()
		result, _ := work(ctx, host, r) // the view has been given the errors
		log.Printf("run %s: %s", id, result.Status)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.live, id)
	}()
	return r
}

// awaitApproval is the run's command.Approver.
func (r *run) awaitApproval(ctx context.Context, _ *plans.Plan) (bool, error) {
	r.ticket <- struct{}{}
	r.add(message{Kind: "status", Text: "waiting for approval"})
	select {
	case <-r.approved:
		return true, nil
	case <-ctx.Done():
		r.approve() // takes the ticket, so that a late approval is refused
		return false, ctx.Err()
	}
}

// approve reports whether the run was waiting. An approval that comes before
// the plan is not kept for later.
func (r *run) approve() bool {
	select {
	case <-r.ticket:
		close(r.approved)
		return true
	default:
		return false
	}
}
