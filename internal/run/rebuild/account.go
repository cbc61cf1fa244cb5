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
	// replayed says that the engine has been given its answer again.
	replayed bool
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

// forReplay is a [planfile.Replay.Edit]. The engine plans each object again before it applies it, and compares the two plans.
func (a *account) forReplay(change planfile.Change) (planfile.Change, bool) {
	did := func(action plans.Action) bool { return len(a.finished(change.Address, action)) > 0 }
	switch {
	case change.Action == planfile.Delete:
		return change, !isBuiltIn(change) || did(plans.Delete)
	case !slices.Contains([]planfile.Action{planfile.Create, planfile.Update, planfile.DeleteThenCreate, planfile.CreateThenDelete}, change.Action):
	case did(plans.Create) || did(plans.Update):
		if !isBuiltIn(change) {
			change.After = unknownValue // which object the engine asks about is not known then, so any answer must pass
		}
	default:
		if change.Action == planfile.CreateThenDelete || change.Action == planfile.DeleteThenCreate && !did(plans.Delete) {
			change.Action = planfile.Update // so that the old object is neither deposed nor deleted
		}
		if isBuiltIn(change) {
			change.After = withWrongID(change.After) // the engine's own provider cannot be told to fail, but the comparison can
		}
	}
	return change, true
}

func withWrongID(object []byte) []byte {
	var attributes map[string]msgpack.RawMessage
	_ = msgpack.Unmarshal(object, &attributes) // the engine wrote it
	changed := map[string]any{}
	for name, value := range attributes {
		changed[name] = value
		if len(value) == 0 {
			changed[name] = nil
		}
	}
	changed["id"] = unfinished
	object, _ = msgpack.Marshal(changed)
	return object
}

// lackingFrom returns the address of a finished change that the replay has not made, or "".
func (a *account) lackingFrom(replay []oplog.Event) string {
	completed := map[views.Operation]bool{}
	for _, e := range replay {
		if e.Stage == views.StageComplete {
			completed[views.Operation{Address: e.Address, Action: e.Action}] = true
		}
	}
	for _, o := range a.operations {
		mayBeNoChange := o.Action == plans.Read || o.Action == plans.Update && o.Answer() == nil
		if o.finished && !mayBeNoChange && !o.replayed && (!o.builtIn || !completed[views.Operation{Address: o.Address, Action: o.Action}]) {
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
	changes := a.changes[o.Address]
	var value []byte
	switch {
	case o.Call != nil && o.Action == plans.Create:
		value = o.Call.Planned // which has what the plan did not know yet
	case o.Call != nil:
		value = o.Call.Prior
	case len(changes) == 1 && o.Action == plans.Create:
		value = changes[0].After
	case len(changes) == 1:
		value = changes[0].Before
	}
	leaves := message.LeavesOf(value)
	for _, path := range []string{"name", "bucket", "identifier", "function_name", "metadata.name", "display_name", "tags.Name", "name_prefix", "filename", "id"} {
		top, _, _ := strings.Cut(path, ".")
		sensitive := slices.ContainsFunc(changes, func(c planfile.Change) bool { return c.Sensitive[top] })
		if text := leaves.Text(path); text != "" && !sensitive {
			return fmt.Sprintf("%s = %q", path, text)
		}
	}
	return ""
}
