package oplog

import (
	"bytes"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/provider/message"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Operation is one create, update, delete or read that the engine began.
type Operation struct {
	Address, Type string
	Action        plans.Action
	// End is the stage at which it ended, or "" if the engine did not live to tell. ID is what it told then.
	End views.Stage
	ID  string
	// Provisioners counts those that began, and Provisioned those that ended well.
	Provisioners, Provisioned int
	// Call is nil if no call is known to be this operation's.
	Call *Call

	// began and ended are the indexes of its events.
	began, ended int
}

// Answer is the provider's, or nil.
func (o *Operation) Answer() []byte {
	if o.Call == nil {
		return nil
	}
	return o.Call.Answer
}

// Operations gives each call its address, by the events and the plan's changes. It never
// guesses: the answered calls that could belong to either of several operations are returned apart.
func (l *Log) Operations(changes []planfile.Change) (operations []*Operation, unplaced []*Call) {
	planned := map[string][]planfile.Change{}
	for _, change := range changes {
		planned[change.Address] = append(planned[change.Address], change)
	}
	operations = operationsOf(l.Events)
	var open []*Operation
	var choices []*choice
	next := 0
	for _, call := range l.Calls {
		for ; next < len(operations) && operations[next].began < call.sent; next++ {
			open = append(open, operations[next])
		}
		open = slices.DeleteFunc(open, func(o *Operation) bool { return o.Call != nil || o.End != "" && o.ended < call.sent })
		c := &choice{call, candidates(call, open, planned)}
		if !c.settle() {
			choices = append(choices, c)
		}
	}
	for before := -1; before != len(choices); {
		before = len(choices)
		choices = slices.DeleteFunc(choices, (*choice).settle)
		if i := slices.IndexFunc(choices, func(c *choice) bool { return before == len(choices) && c.settleAmongEquals(choices) }); i >= 0 {
			choices = slices.Delete(choices, i, i+1)
		}
	}
	for _, c := range choices {
		if c.call.Answer != nil && c.call.Action != plans.Read {
			unplaced = append(unplaced, c.call)
		}
	}
	return operations, unplaced
}

func operationsOf(events []Event) (all []*Operation) {
	open := map[string][]*Operation{}
	for i, e := range events {
		running := open[e.Address]
		at := slices.IndexFunc(running, func(o *Operation) bool { return o.Action == e.Action || e.Provisioner })
		switch {
		case !e.Provisioner && e.Stage == views.StageStart:
			o := &Operation{Address: e.Address, Type: e.Type, Action: e.Action, began: i}
			all = append(all, o)
			open[e.Address] = append(running, o)
		case at < 0:
		case !e.Provisioner:
			running[at].End = e.Stage
			running[at].ID = e.ID
			running[at].ended = i
			open[e.Address] = slices.Delete(running, at, at+1)
		case e.Stage == views.StageStart:
			running[at].Provisioners++
		case e.Stage == views.StageComplete:
			running[at].Provisioned++
		}
	}
	return all
}

// candidates returns the open operations that the call can belong to.
func candidates(call *Call, open []*Operation, planned map[string][]planfile.Change) []*Operation {
	found := slices.DeleteFunc(slices.Clone(open), func(o *Operation) bool { return o.Type != call.Type || o.Action != call.Action })
	// A test that all of them fail says nothing, as when two objects of one address are deleted at once.
	keep := func(fits func(*Operation) bool) {
		if len(found) > 1 && slices.ContainsFunc(found, fits) {
			found = slices.DeleteFunc(found, func(o *Operation) bool { return !fits(o) })
		}
	}
	keep(func(o *Operation) bool {
		return o.End != views.StageComplete || call.Answer != nil && o.ended >= call.answered
	})
	keep(func(o *Operation) bool {
		return call.Action == plans.Create || slices.ContainsFunc(planned[o.Address], func(c planfile.Change) bool { return bytes.Equal(c.Before, call.Prior) })
	})
	keep(func(o *Operation) bool {
		return o.ID == "" || o.ID == message.LeavesOf(message.NewState(call.Answer)).Text("id")
	})
	keep(func(o *Operation) bool {
		values := message.LeavesOf(call.Planned)
		return slices.ContainsFunc(planned[o.Address], func(c planfile.Change) bool {
			return c.Deposed == "" && message.LeavesOf(c.After).MissingFrom(values) == 0
		})
	})
	return found
}

// choice is a call with the operations that it may belong to.
type choice struct {
	call       *Call
	candidates []*Operation
}

// settle gives the call to its operation, if only one is left.
func (c *choice) settle() bool {
	c.candidates = slices.DeleteFunc(c.candidates, func(o *Operation) bool { return o.Call != nil })
	if len(c.candidates) == 1 {
		c.candidates[0].Call = c.call
	}
	return len(c.candidates) == 1
}

// settleAmongEquals gives the call to an operation that is known to have got this very answer, if by another call.
func (c *choice) settleAmongEquals(all []*choice) bool {
	if c.call.Answer == nil {
		return false
	}
	var equals int
	for _, other := range all {
		switch {
		case other.call.Answer == nil || !slices.ContainsFunc(other.candidates, func(o *Operation) bool { return slices.Contains(c.candidates, o) }):
		case !bytes.Equal(other.call.Answer, c.call.Answer) || !bytes.Equal(other.call.Prior, c.call.Prior):
			return false
		case slices.Equal(other.candidates, c.candidates):
			equals++
		}
	}
	i := slices.IndexFunc(c.candidates, func(o *Operation) bool { return o.End == views.StageComplete || equals >= len(c.candidates) })
	if i >= 0 {
		c.candidates[i].Call = c.call
	}
	return i >= 0
}
