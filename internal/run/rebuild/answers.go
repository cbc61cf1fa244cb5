package rebuild

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/provider/message"
	"github.com/tfrun-sdk/tfrun/internal/provider/oplog"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// answers stands in for the providers while the engine applies the plan again.
type answers struct {
	account *account
	// configure says that the providers must really be configured, for the calls that they still get.
	configure bool

	mu   sync.Mutex
	tail oplog.Tail
	seen []oplog.Event
	// waiting has the finished creates and updates that have not been replayed, by type.
	waiting map[string][]planned
}

// planned is an operation with what its provider had planned for it.
type planned struct {
	*operation
	prior, values message.Leaves
}

func newAnswers(a *account, configure bool) *answers {
	waiting := map[string][]planned{}
	for _, o := range a.operations {
		if o.Answer() != nil && (o.Action == plans.Create || o.Action == plans.Update) {
			waiting[o.Type] = append(waiting[o.Type], planned{o, message.LeavesOf(o.Call.Prior), message.LeavesOf(o.Call.Planned)})
		}
	}
	return &answers{account: a, configure: configure, waiting: waiting}
}

// events returns all that the engine has printed so far.
func (a *answers) events() []oplog.Event {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.seen = append(a.seen, a.tail.Next()...)
	return a.seen
}

func (a *answers) intercept(call provider.Call, forward func() ([]byte, error)) ([]byte, error) {
	switch request := message.Request(call.Request); {
	case call.Name == message.Plan:
		return a.plan(request), nil
	case call.Name == message.Apply:
		return a.apply(request), nil
	case call.Name == message.ReadData:
		if found := a.account.finished(a.current(), plans.Read); len(found) > 0 && found[0].Answer() != nil {
			return found[0].Answer(), nil
		}
		return message.WithError(call.Name, nil, unfinished), nil
	case strings.HasPrefix(call.Name, "Validate"), strings.HasPrefix(call.Name, "Configure") && !a.configure:
		return nil, nil
	}
	return forward()
}

// current is the address that the engine works on.
func (a *answers) current() string {
	for _, e := range slices.Backward(a.events()) {
		if e.Stage == views.StageStart {
			return e.Address
		}
	}
	return ""
}

// plan answers with the logged plan that is most like the configuration, which differs from the first
// apply's where it has uuid() or timestamp(). The engine keeps nothing of it but the places of sensitive values.
func (a *answers) plan(request message.Request) []byte {
	action := request.Action()
	if action == plans.Delete {
		return request.Planning(request.Planned())
	}
	prior, config := message.LeavesOf(request.Prior()), message.LeavesOf(request.Config())
	a.mu.Lock()
	defer a.mu.Unlock()
	var best []byte
	fewest := len(config) + 1
	for _, p := range a.waiting[request.Type()] {
		if p.Action != action || prior.MissingFrom(p.prior)+p.prior.MissingFrom(prior) > 0 {
			continue
		}
		if missing := config.MissingFrom(p.values); missing < fewest {
			best, fewest = p.Call.Planned, missing
		}
		if fewest == 0 {
			break
		}
	}
	switch {
	case best != nil:
		return request.Planning(best)
	case action == plans.Update:
		return request.Planning(request.Prior()) // it had not begun, or had turned out to need no call
	}
	return message.WithError(message.Plan, nil, unfinished)
}

func (a *answers) apply(request message.Request) []byte {
	address, action := a.current(), request.Action()
	found := a.account.finished(address, action)
	if len(a.account.changes[address]) > 1 { // it has deposed objects too
		found = slices.DeleteFunc(found, func(o *operation) bool { return o.Call == nil || !bytes.Equal(o.Call.Prior, request.Prior()) })
	}
	if len(found) == 0 || found[0].Answer() == nil {
		return message.WithError(message.Apply, request.Unchanged(), unfinished)
	}
	o := found[0]
	a.mu.Lock()
	defer a.mu.Unlock()
	o.replayed = true
	a.waiting[o.Type] = slices.DeleteFunc(a.waiting[o.Type], func(p planned) bool { return p.operation == o })
	if o.failed {
		return message.WithError(message.Apply, message.Tolerated(o.Answer()), unfinished)
	}
	return message.Tolerated(o.Answer())
}
