package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/refs"
	"github.com/tfrun-sdk/tfrun/internal/provider/refresh"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// mostPasses bounds a minimal refresh in which each read changes another object.
const mostPasses = 6

// wantsMinimalRefresh reports whether the flag has work to do. A plan to destroy changes all that it reads.
func wantsMinimalRefresh(flags []arguments.Flag) bool {
	given := func(name string) bool {
		return slices.ContainsFunc(flags, func(f arguments.Flag) bool { return f.Name == name && f.Given() != nil })
	}
	return given("minimal-refresh") && !given("destroy")
}

// planStep runs a plan step, under -minimal-refresh as often as package refresh
// needs. If that cannot be done, it refreshes everything and says why.
func planStep(ctx context.Context, d *driver, flags []arguments.Flag, path string, then goal) (*engine.Outcome, error) {
	d.unchecked = 0
	command := d.Plan(flags, path)
	if !wantsMinimalRefresh(flags) {
		return d.step(ctx, command, then)
	}
	var planned *engine.Outcome
	var err error
	minimal := *d
	minimal.refresh = refresh.NewMinimal()
	switch {
	case d.Backend.Remote():
		err = plansRemotely
	case d.Engine.Has(engine.MinimalRefresh):
		planned, err = passToEngine(ctx, &minimal, command, then)
	case d.project.Encrypted():
		err = fullRefresh("the plan may be encrypted")
	default:
		planned, err = planInPasses(ctx, &minimal, command, then)
	}
	d.prepared = minimal.prepared // an init may have run

	var reason fullRefresh
	if !errors.As(err, &reason) {
		return planned, err
	}
	warnOfFullRefresh(d, reason)
	if planned != nil {
		return planned, nil
	}
	return d.step(ctx, command, then)
}

// fullRefresh is why a refresh is not minimal. It comes with a plan if the one that was made has read everything.
type fullRefresh string

func (f fullRefresh) Error() string { return string(f) }

const plansRemotely = fullRefresh("the backend may plan on a remote service")

func warnOfFullRefresh(d *driver, reason fullRefresh) {
	d.record.Warn("Everything is refreshed", fmt.Sprintf("-minimal-refresh has no effect, because %s.", reason))
}

// passToEngine leaves the work to an engine that has the flag.
func passToEngine(ctx context.Context, d *driver, command engine.Command, then goal) (*engine.Outcome, error) {
	planned, err := d.step(ctx, command.RefreshingMinimally(), then)
	if err != nil || !planned.Succeeded() {
		return planned, err
	}
	objects, err := priorObjects(planned)
	if err != nil {
		return nil, err
	}
	countUnchecked(d, planned, objects)
	return planned, nil
}

func planInPasses(ctx context.Context, d *driver, command engine.Command, then goal) (*engine.Outcome, error) {
	for range mostPasses {
		planned, err := d.step(ctx, command, then)
		switch {
		case err != nil:
			return nil, err
		case d.refresh.Served() == nil:
			return planned, fullRefresh("the provider broker does not serve this plan")
		case !d.refresh.SkippedAny():
			return planned, nil
		case !planned.Succeeded() && (planned.Cancelled() || planned.Killed()):
			dropReads(planned, func(string) bool { return true })
			return planned, nil
		case !planned.Succeeded():
			return nil, fullRefresh("the plan failed on objects that were not read")
		}
		objects, err := priorObjects(planned)
		if err != nil {
			return nil, err
		}
		stale, err := staleChanges(d.refresh, planned, objects)
		if err != nil {
			return nil, err
		}
		stale = append(stale, staleInputs(d.refresh, planned, objects, refs.New(d.project.Tree))...)
		if len(stale) == 0 {
			dropReads(planned, func(address string) bool {
				return slices.ContainsFunc(objects[address], func(o priorObject) bool { return o.freshness(d.refresh) == refresh.Stale })
			})
			countUnchecked(d, planned, objects)
			return planned, nil
		}
		for _, object := range stale {
			d.refresh.Want(object)
		}
		d.record.Log("Planning again, to read %s that would change, or that a change is made from.", verdicttext.Count(len(stale), "object"))
	}
	return nil, fullRefresh(fmt.Sprintf("each of %d plans found more objects to read", mostPasses))
}

// priorObject is a managed object in the state that a plan starts from.
type priorObject struct {
	refresh.Object
	provider string
	address  state.Address
}

func (o priorObject) freshness(minimal *refresh.Minimal) refresh.Freshness {
	if !slices.Contains(minimal.Served(), o.provider) {
		return refresh.Fresh
	}
	return minimal.Freshness(o.Object)
}

// priorObjects gives the current and deposed objects of each address.
func priorObjects(planned *engine.Outcome) (map[string][]priorObject, error) {
	const unreadable = fullRefresh("the state in the plan cannot be read")
	file, err := planned.Plan.Read()
	if err != nil {
		return nil, unreadable
	}
	text, err := file.PriorState()
	if err != nil {
		return nil, unreadable
	}
	prior, err := ParseState(text)
	if err != nil {
		return nil, unreadable
	}
	objects := map[string][]priorObject{}
	for _, resource := range prior.Resources {
		if resource.Address.Mode != state.Managed {
			continue
		}
		for _, instance := range resource.Instances {
			var attributes map[string]any
			if instance.Attributes.Reveal().Decode(&attributes) != nil {
				return nil, unreadable
			}
			object := priorObject{refresh.Object{Type: resource.Address.Type, Texts: map[string]string{}}, instance.Provider.Source, instance.Address}
			for name, value := range attributes {
				if text, isText := value.(string); isText {
					object.Texts[name] = text
				}
			}
			address := instance.Address.String()
			objects[address] = append(objects[address], object)
		}
	}
	return objects, nil
}

// addressOf spells the address of an event as package state does.
func addressOf(resource views.Resource) string {
	address, err := state.ParseAddress(resource.Address)
	if err != nil {
		return resource.Address
	}
	return address.String()
}

// staleChanges lists the objects that the plan changes and did not read. One that
// cannot be shown to be either read or unread ends the minimal refresh.
func staleChanges(minimal *refresh.Minimal, planned *engine.Outcome, objects map[string][]priorObject) (stale []refresh.Object, err error) {
	leavesObjectAlone := []plans.Action{plans.NoOp, plans.Create, plans.Read, plans.Forget, plans.Invoke, "remove", "move", "open"}
	for _, line := range planned.Held {
		change, isChange := line.Event.(views.PlannedChange)
		if !isChange || slices.Contains(leavesObjectAlone, change.Action) {
			continue
		}
		unsure := fullRefresh("it is not certain that " + change.Resource.Address + " was read")
		changed := objects[addressOf(change.Resource)]
		if changed == nil {
			return nil, unsure
		}
		for _, object := range changed {
			switch object.freshness(minimal) {
			case refresh.Unseen:
				return nil, unsure
			case refresh.Stale:
				stale = append(stale, object.Object)
			}
		}
	}
	return stale, nil
}

// staleInputs lists the objects that were not read, and whose values go into a change of an object or an output.
func staleInputs(minimal *refresh.Minimal, planned *engine.Outcome, objects map[string][]priorObject, graph *refs.Graph) (stale []refresh.Object) {
	unread := map[refs.Node][]priorObject{}
	for _, atAddress := range objects {
		for _, object := range atAddress {
			if object.freshness(minimal) == refresh.Stale {
				unread[refs.NodeOf(object.address)] = append(unread[refs.NodeOf(object.address)], object)
			}
		}
	}
	inputs := map[refs.Node][]refs.Ref{}
	takeInputs := func(node refs.Node, own state.Key) {
		if _, followed := inputs[node]; !followed {
			inputs[node] = graph.Inputs(node)
		}
		for _, input := range inputs[node] {
			unread[input.To] = slices.DeleteFunc(unread[input.To], func(o priorObject) bool {
				taken := (input.Key == nil || sameKey(*input.Key, o.address.Key)) && (!input.SameKey || sameKey(own, o.address.Key))
				if taken {
					stale = append(stale, o.Object)
				}
				return taken
			})
		}
	}
	for _, line := range planned.Held {
		switch e := line.Event.(type) {
		case views.PlannedChange:
			if address, err := state.ParseAddress(e.Resource.Address); err == nil && e.Action != plans.NoOp && e.Action != "move" {
				takeInputs(refs.NodeOf(address), address.Key)
			}
		case views.Outputs:
			for name, action := range e.Actions {
				if action != plans.NoOp {
					takeInputs(refs.Node{Name: "output." + name}, state.Key{})
				}
			}
		}
	}
	return stale
}

// sameKey converts as the engine does when it takes an instance: 1 and "1" are one key.
func sameKey(a, b state.Key) bool {
	return strings.Trim(a.String(), `["]`) == strings.Trim(b.String(), `["]`)
}

// readOf returns the address whose refresh the line tells of.
func readOf(line engine.Line) (address string, isRead bool) {
	progress, isProgress := line.Event.(views.Progress)
	if !isProgress || progress.Phase != views.PhaseRefresh {
		return "", false
	}
	return addressOf(progress.Resource), true
}

// dropReads keeps the engine from telling of reads that were not made.
func dropReads(planned *engine.Outcome, skipped func(address string) bool) {
	planned.Held = slices.DeleteFunc(planned.Held, func(line engine.Line) bool {
		address, isRead := readOf(line)
		return isRead && skipped(address)
	})
}

// countUnchecked notes how many instances the plan did not read, for its result and its file.
func countUnchecked(d *driver, planned *engine.Outcome, objects map[string][]priorObject) {
	unread := maps.Clone(objects)
	for _, line := range planned.Held {
		if address, isRead := readOf(line); isRead {
			delete(unread, address)
		}
	}
	d.unchecked = len(unread)
	d.checkpoint.Note.Unchecked = len(unread)
}
