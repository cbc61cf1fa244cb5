package rebuild

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/provisioners"
	"github.com/tfrun-sdk/tfrun/internal/provider/message"
	"github.com/tfrun-sdk/tfrun/internal/provider/oplog"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// unfinished marks the errors that tfrun gives the engine.
const unfinished = "unfinished-when-killed"

// operation is what the log shows of one.
type operation struct {
	*oplog.Operation
	// builtIn says that the engine does it by itself, so that it has no call.
	builtIn bool
	// finished says that its effect is known, and failed that it ended in an error, or is to be taken so.
	finished, failed bool
}

// account is what the apply had done when it died.
type account struct {
	operations []*operation
	byAddress  map[string][]*operation
	changes    map[string][]planfile.Change
	// unplaced are answers that cannot be given an address.
	unplaced []*oplog.Call
}

func accountFor(log *oplog.Log, changes []planfile.Change, onCreate map[provisioners.Resource]int) (*account, error) {
	a := &account{byAddress: map[string][]*operation{}, changes: map[string][]planfile.Change{}}
	for _, change := range changes {
		a.changes[change.Address] = append(a.changes[change.Address], change)
	}
	var logged []*oplog.Operation
	logged, a.unplaced = log.Operations(changes)
	for _, each := range logged {
		o := &operation{Operation: each, builtIn: slices.ContainsFunc(a.changes[each.Address], isBuiltIn)}
		complete := o.End == views.StageComplete
		if complete && !o.builtIn && o.Answer() == nil && (o.Action == plans.Create || o.Action == plans.Delete) {
			return nil, fmt.Errorf("the log lacks the provider's answer for %s", o.Address)
		}
		creates := o.Action == plans.Create
		o.finished = complete || o.Answer() != nil || o.builtIn && creates && o.Provisioners > 0
		o.failed = o.End == views.StageErrored || o.Action != plans.Read && message.ApplyFailed(o.Answer()) ||
			creates && !complete && o.Provisioned < onCreate[resourceOf(o.Address)]
		a.operations = append(a.operations, o)
		a.byAddress[o.Address] = append(a.byAddress[o.Address], o)
	}
	return a, nil
}

func isBuiltIn(change planfile.Change) bool {
	return strings.Contains(change.Provider, config.BuiltInProvider)
}

func resourceOf(text string) provisioners.Resource {
	address, _ := state.ParseAddress(text) // the engine wrote it
	var key []string
	for _, module := range address.Module.Steps() {
		key = append(key, module.Name)
	}
	return provisioners.Resource{Module: strings.Join(key, "."), Address: address.Type + "." + address.Name}
}

// finished returns the finished operations of that kind on the address.
func (a *account) finished(address string, action plans.Action) []*operation {
	return slices.DeleteFunc(slices.Clone(a.byAddress[address]), func(o *operation) bool { return o.Action != action || !o.finished })
}

// unknownValue is in MessagePack.
var unknownValue = []byte{0xd4, 0, 0}

// forReplay is a [planfile.Replay.Edit].
func (a *account) forReplay(change planfile.Change) (planfile.Change, bool) {
	did := func(action plans.Action) bool { return len(a.finished(change.Address, action)) > 0 }
	switch {
	case change.Action == planfile.Delete:
		return change, !isBuiltIn(change) || did(plans.Delete)
	case change.After == nil || !slices.Contains([]planfile.Action{planfile.Create, planfile.Update, planfile.DeleteThenCreate, planfile.CreateThenDelete}, change.Action):
	case !isBuiltIn(change):
		// The engine plans the object again, and compares. Which object it asks about is not known then, so any answer must pass.
		change.After = unknownValue
	case !did(plans.Create) && !did(plans.Update):
		// The engine's own provider cannot be told to fail, but that same comparison fails for an id that it would not plan.
		var after map[string]msgpack.RawMessage
		_ = msgpack.Unmarshal(change.After, &after) // the engine wrote it
		for name, value := range after {
			if len(value) == 0 {
				after[name] = []byte{0xc0} // a null
			}
		}
		after["id"], _ = msgpack.Marshal(unfinished)
		change.After, _ = msgpack.Marshal(after)
		if change.Action == planfile.DeleteThenCreate && !did(plans.Delete) {
			change.Action = planfile.Update
		}
	}
	return change, true
}

// lackingFrom returns the address of a finished change that the replay's events do not have, or "".
func (a *account) lackingFrom(events []oplog.Event) string {
	type ending struct {
		address string
		action  plans.Action
		stage   views.Stage
	}
	ended := map[ending]int{}
	for _, e := range events {
		ended[ending{e.Address, e.Action, e.Stage}]++
	}
	for _, o := range a.operations {
		want := ending{o.Address, o.Action, views.StageComplete}
		if o.failed && !o.builtIn {
			want.stage = views.StageErrored
		}
		if !o.finished || o.Action == plans.Read || o.builtIn && o.Action == plans.Update {
			continue
		}
		ended[want]--
		if ended[want] < 0 {
			return o.Address
		}
	}
	return ""
}

// repair lists the operations for a result.
func (a *account) repair() (repair views.Repair) {
	for _, o := range a.operations {
		exists := o.builtIn || !message.IsNull(message.NewState(o.Answer()))
		switch {
		case o.Action == plans.Read:
		case o.finished && (!o.failed || o.Action == plans.Create && exists):
			repair.Restored = append(repair.Restored, views.Operation{Address: o.Address, Action: o.Action, ID: o.ID})
			if o.failed {
				repair.Tainted = append(repair.Tainted, o.Address)
			}
		case !o.finished && (o.End == "" || o.Call != nil):
			repair.Unknown = append(repair.Unknown, views.UnknownOperation{Address: o.Address, Action: o.Action, Name: a.nameOf(o)})
		}
	}
	return repair
}

// nameOf gives the attribute by which people find the object at its provider, unless that is sensitive.
func (a *account) nameOf(o *operation) string {
	for _, change := range a.changes[o.Address] {
		value := change.Before
		if o.Action == plans.Create {
			value = change.After
		}
		if o.Action == plans.Create && o.Call != nil {
			value = o.Call.Planned // which has what the plan did not know yet
		}
		leaves := message.LeavesOf(value)
		for _, path := range []string{"id", "name", "bucket", "identifier", "function_name", "metadata.name", "display_name", "tags.Name", "name_prefix", "filename"} {
			top, _, _ := strings.Cut(path, ".")
			if text := leaves.Text(path); text != "" && !change.Sensitive[top] && len(a.changes[o.Address]) == 1 {
				return fmt.Sprintf("%s = %q", path, text)
			}
		}
	}
	return ""
}
