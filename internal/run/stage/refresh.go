package stage

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/minimal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

// wantsMinimalRefresh reports whether the flag has work to do. A plan to destroy changes all that it reads.
func wantsMinimalRefresh(flags []arguments.Flag) bool {
	given := func(name string) bool {
		return slices.ContainsFunc(flags, func(f arguments.Flag) bool { return f.Name == name && f.Given() != nil })
	}
	return given("minimal-refresh") && !given("destroy")
}

// step runs a plan step, and counts the instances that it did not read. If -minimal-refresh
// cannot be done, it refreshes everything and says why.
func (p Planner) step(ctx context.Context, folder step.Folder, flags []arguments.Flag, path string, goal step.Goal) (ended *step.Ended, unchecked int, err error) {
	full := step.Request{Command: folder.Plan(flags, path), Goal: goal}
	request := full
	request.Minimal = wantsMinimalRefresh(flags)
	var whyNot string
	switch {
	case !request.Minimal:
	case folder.Backend.Remote():
		whyNot = plansRemotely
	case folder.Engine.Has(engine.MinimalRefresh):
		request.Command = request.Command.RefreshingMinimally()
		ended, err = p.Steps.Step(ctx, folder, request)
	default:
		ended, whyNot, err = minimal.Plan(ctx, p.Steps, folder, request, p.Record.Log)
	}
	if whyNot != "" {
		warnOfFullRefresh(p.Record, whyNot)
	}
	switch {
	case err != nil:
	case ended == nil:
		ended, err = p.Steps.Step(ctx, folder, full)
	case whyNot == "" && ended.Succeeded():
		unchecked, err = countUnchecked(ended)
	}
	return ended, unchecked, err
}

const plansRemotely = "the backend may plan on a remote service"

func warnOfFullRefresh(record *report.Recorder, reason string) {
	record.Warn("Everything is refreshed", fmt.Sprintf("-minimal-refresh has no effect, because %s.", reason))
}

// countUnchecked counts the instances of which the plan tells no read.
func countUnchecked(planned *step.Ended) (int, error) {
	instances, err := planned.PriorInstances(func(json.RawMessage) json.RawMessage { return []byte("{}") })
	unread := map[string]bool{}
	for _, instance := range instances {
		unread[instance.Address.String()] = true
	}
	for _, line := range planned.Held {
		if address, isRead := step.ReadOf(line); isRead {
			delete(unread, address)
		}
	}
	return len(unread), err
}
