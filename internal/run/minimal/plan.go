// Package minimal does -minimal-refresh for the engines that lack it. When all have
// it, this package goes, and with it the broker's Intercept if nothing else uses that.
//
// The engine reads an object before it plans it, so which will change is not known
// in time. A plan is therefore made in passes. Each answers the reads from the
// prior state, but for the objects that an earlier pass would have changed. The
// pass that changes no object which it did not read is the plan.
package minimal

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/refs"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// mostPasses bounds a minimal refresh in which each read changes another object.
const mostPasses = 6

// Plan makes the request's plan with as few reads as it can. The plan's events tell only of the reads that were made.
//
// If it cannot be done, whyNot says so. The plan is then nil, unless the one that was made has read everything.
func Plan(ctx context.Context, steps step.Runner, folder step.Folder, request step.Request, log func(format string, args ...any)) (planned *step.Ended, whyNot string, err error) {
	if folder.Project.Encrypted() {
		return nil, "the plan may be encrypted", nil
	}
	reads := newReads()
	request.Intercept = reads.intercept
	for range mostPasses {
		reads.beginPass()
		planned, err := steps.Step(ctx, folder, request)
		switch {
		case err != nil:
			return nil, "", err
		case planned.Brokered == nil:
			return planned, "the provider broker does not serve this plan", nil
		case !reads.skippedAny():
			return planned, "", nil
		case !planned.Succeeded() && (planned.Cancelled() || planned.Killed()):
			dropReads(planned.Outcome, func(string) bool { return true })
			return planned, "", nil
		case !planned.Succeeded():
			return nil, "the plan failed on objects that were not read", nil
		}
		objects, err := priorObjects(planned, reads)
		if err != nil {
			return nil, "the state in the plan cannot be read", nil
		}
		stale, unsure := staleChanges(planned.Held, objects)
		if unsure != "" {
			return nil, "it is not certain that " + unsure + " was read", nil
		}
		stale = append(stale, staleInputs(planned.Held, objects, refs.New(planned.Folder.Project.Tree))...)
		if len(stale) == 0 {
			dropReads(planned.Outcome, func(address string) bool {
				return slices.ContainsFunc(objects[address], func(o priorObject) bool { return o.freshness == isStale })
			})
			return planned, "", nil
		}
		for _, object := range stale {
			reads.want(object)
		}
		log("Planning again, to read %s that would change, or that a change is made from.", verdicttext.Count(len(stale), "object"))
	}
	return nil, fmt.Sprintf("each of %d plans found more objects to read", mostPasses), nil
}

// priorObject is a managed object in the state that a plan starts from.
type priorObject struct {
	object
	address   state.Address
	freshness freshness
}

// priorObjects gives the current and deposed objects of each address.
func priorObjects(planned *step.Ended, reads *reads) (map[string][]priorObject, error) {
	instances, err := planned.PriorInstances(onlyTexts)
	if err != nil {
		return nil, err
	}
	objects := map[string][]priorObject{}
	for _, instance := range instances {
		prior := priorObject{object{Type: instance.Address.Type}, instance.Address, isFresh}
		if err := instance.Attributes.Reveal().Decode(&prior.Texts); err != nil {
			return nil, err
		}
		if slices.Contains(planned.Brokered, instance.Provider.Source) { // the engine reads all the objects of any other
			prior.freshness = reads.freshness(prior.object)
		}
		address := instance.Address.String()
		objects[address] = append(objects[address], prior)
	}
	return objects, nil
}

// onlyTexts reduces an object's attributes to its [object.Texts]. It leaves alone what it cannot read.
func onlyTexts(attributes json.RawMessage) json.RawMessage {
	var all map[string]any
	if jsontree.Decode(attributes, &all) != nil {
		return attributes
	}
	texts := map[string]string{}
	for name, value := range all {
		if text, isText := value.(string); isText {
			texts[name] = shortened(text)
		}
	}
	return jsontree.Marshal(texts)
}

// staleChanges lists the objects that the plan changes and did not read. Unsure is
// the address of one that cannot be shown to be either read or unread.
func staleChanges(events []engine.Line, objects map[string][]priorObject) (stale []object, unsure string) {
	leavesObjectAlone := []plans.Action{plans.NoOp, plans.Create, plans.Read, plans.Forget, plans.Invoke, "remove", "move", "open"}
	for _, line := range events {
		change, isChange := line.Event.(views.PlannedChange)
		if !isChange || slices.Contains(leavesObjectAlone, change.Action) {
			continue
		}
		changed := objects[step.AddressOf(change.Resource)]
		if changed == nil {
			return nil, change.Resource.Address
		}
		for _, object := range changed {
			switch object.freshness {
			case unseen:
				return nil, change.Resource.Address
			case isStale:
				stale = append(stale, object.object)
			}
		}
	}
	return stale, ""
}

// staleInputs lists the objects that were not read, and whose values go into a change of an object or an output.
func staleInputs(events []engine.Line, objects map[string][]priorObject, graph *refs.Graph) (stale []object) {
	unread := map[refs.Node][]priorObject{}
	for _, atAddress := range objects {
		for _, object := range atAddress {
			if object.freshness == isStale {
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
					stale = append(stale, o.object)
				}
				return taken
			})
		}
	}
	for _, line := range events {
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

// dropReads keeps the engine from telling of reads that were not made.
func dropReads(planned *engine.Outcome, skipped func(address string) bool) {
	planned.Held = slices.DeleteFunc(planned.Held, func(line engine.Line) bool {
		address, isRead := step.ReadOf(line)
		return isRead && skipped(address)
	})
}
