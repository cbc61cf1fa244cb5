package rebuild

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/provider/oplog"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// stateFile is a state as JSON, so that whatever an engine has put there is kept.
type stateFile struct {
	members map[string]any
	// objects has the managed ones by address. They are part of members.
	objects map[string][]object
}

type object map[string]any

func (o object) attributes() string { return string(jsontree.Marshal(o["attributes"])) }

func (o object) id() string {
	attributes, _ := o["attributes"].(map[string]any)
	id, _ := attributes["id"].(string)
	return id
}

// parseState takes no text for a state that has nothing.
func parseState(text []byte) (*stateFile, error) {
	s := &stateFile{members: map[string]any{}, objects: map[string][]object{}}
	if len(text) == 0 {
		return s, nil
	}
	if err := jsontree.Decode(text, &s.members); err != nil {
		return nil, err
	}
	resources, _ := s.members["resources"].([]any)
	// The engine leaves an empty entry for some resources that have failed.
	resources = slices.DeleteFunc(resources, func(entry any) bool {
		resource, _ := entry.(map[string]any)
		instances, _ := resource["instances"].([]any)
		return len(instances) == 0
	})
	s.members["resources"] = append([]any{}, resources...)
	for _, entry := range resources {
		resource, _ := entry.(map[string]any)
		block := fmt.Sprint(resource["type"], ".", resource["name"])
		if module, found := resource["module"]; found {
			block = fmt.Sprint(module, ".", block)
		}
		instances, _ := resource["instances"].([]any)
		for _, entry := range instances {
			instance, _ := entry.(map[string]any)
			address := block
			switch key := instance["index_key"].(type) {
			case nil:
			case string:
				address += state.StringKey(key).String()
			default:
				address += fmt.Sprint("[", key, "]")
			}
			if resource["mode"] == "managed" {
				s.objects[address] = append(s.objects[address], instance)
			}
		}
	}
	return s, nil
}

// spelled gives an address of the engine's as package state spells it.
func spelled(text string) string {
	address, err := state.ParseAddress(text)
	if err != nil {
		return text
	}
	return address.String()
}

// current returns the address's object that is not deposed, or nil.
func (s *stateFile) current(address string) object {
	for _, o := range s.objects[address] {
		if o["deposed"] == nil {
			return o
		}
	}
	return nil
}

// checkNothingLost makes sure that an object which the run had not reached is there as it was.
func (r *Rebuilt) checkNothingLost() error {
	reached := map[string]bool{}
	for address, changes := range r.account.changes {
		forgotten := slices.ContainsFunc(changes, func(c planfile.Change) bool { return c.Action > planfile.CreateThenDelete })
		reached[spelled(address)] = forgotten || slices.ContainsFunc(r.account.byAddress[address], func(o *operation) bool { return o.finished })
	}
	for address, objects := range r.prior.objects {
		if !reached[address] && (len(r.state.objects[address]) != len(objects) || r.state.current(address).id() != r.prior.current(address).id()) {
			return fmt.Errorf("the engine has not left %s as it was", address)
		}
	}
	return nil
}

// mendBuiltIns gives the objects of the engine's own provider, such as terraform_data, the random
// ids that the first apply gave them, wherever the state has those. It taints the ones that had failed.
func (r *Rebuilt) mendBuiltIns(replayed []oplog.Event) (err error) {
	var ids []string
	for _, e := range replayed {
		created := r.account.finished(e.Address, plans.Create)
		if e.Stage == views.StageComplete && e.Action == plans.Create && len(created) > 0 && created[0].builtIn && created[0].ID != "" && e.ID != "" {
			ids = append(ids, e.ID, created[0].ID)
		}
	}
	r.state, err = parseState([]byte(strings.NewReplacer(ids...).Replace(string(jsontree.Marshal(r.state.members)))))
	if err != nil {
		return err
	}
	for _, o := range r.account.operations {
		if made := r.state.current(spelled(o.Address)); made != nil && o.builtIn && o.finished && o.failed && o.Action == plans.Create {
			made["status"] = "tainted"
		}
	}
	return nil
}

// ErrWrittenSince is the cause when the backend's state has something that the killed run did not put there.
var ErrWrittenSince = errors.New("somebody else has written the state since the run")

// Onto returns the text to push over the state that the backend has now, or nil if that lacks nothing.
// The backend's must be the one that the run began with, or one that its engine saved on the way.
func (r *Rebuilt) Onto(savedText []byte) ([]byte, error) {
	saved, err := parseState(savedText)
	if err != nil {
		return nil, err
	}
	was, is := r.prior.version(), saved.version()
	if was.lineage != "" && was.serial > 0 && (is.lineage != was.lineage || is.serial < was.serial) {
		return nil, fmt.Errorf("%w: it is another state, or an older one", ErrWrittenSince)
	}
	if is.serial != was.serial || was.serial == 0 {
		if address := r.takeFrom(saved); address != "" {
			return nil, fmt.Errorf("%w: it differs in %s", ErrWrittenSince, address)
		}
	}
	if bytes.Equal(r.state.content(), saved.content()) {
		return nil, nil
	}
	r.state.members["serial"] = is.serial + 1
	if is.lineage != "" {
		r.state.members["lineage"] = is.lineage
	}
	return jsontree.Marshal(r.state.members), nil
}

type version struct {
	lineage string
	serial  uint64
}

func (s *stateFile) version() (v version) {
	v.lineage, _ = s.members["lineage"].(string)
	_, _ = fmt.Sscan(fmt.Sprint(s.members["serial"]), &v.serial) // no state has serial zero
	return v
}

// content is what a push would be for.
func (s *stateFile) content() []byte {
	outputs, _ := s.members["outputs"].(map[string]any)
	return jsontree.Marshal([]any{s.objects, maps.Collect(maps.All(outputs))})
}

// takeFrom keeps what only the engine's own save has: the keys of deposed objects, and the values of built-in
// ones. It returns an address at which the saved state is neither as the run found it nor as the run left it, or "".
func (r *Rebuilt) takeFrom(saved *stateFile) (foreign string) {
	begun := map[string][]*operation{}
	for address, operations := range r.account.byAddress {
		begun[spelled(address)] = operations
	}
	addresses := maps.Clone(saved.objects)
	maps.Copy(addresses, r.prior.objects)
	for _, address := range slices.Sorted(maps.Keys(addresses)) {
		prior, rebuilt := r.prior.objects[address], r.state.objects[address]
		find := func(among []object, o object) int {
			return slices.IndexFunc(among, func(other object) bool {
				return other.attributes() == o.attributes() && (begun[address] != nil || other["status"] == o["status"])
			})
		}
		for _, o := range saved.objects[address] {
			switch i := find(rebuilt, o); {
			case i >= 0 && o["deposed"] != nil && rebuilt[i]["deposed"] != nil:
				rebuilt[i]["deposed"] = o["deposed"]
			case i < 0 && find(prior, o) < 0 && !r.takeBuiltIn(address, o, begun[address]):
				return address
			}
		}
		for _, o := range prior {
			untouched := find(rebuilt, o) >= 0 && !slices.ContainsFunc(begun[address], func(o *operation) bool { return o.builtIn })
			if untouched && find(saved.objects[address], o) < 0 {
				return address
			}
		}
	}
	return ""
}

// takeBuiltIn reports whether a saved object is one that the run made or updated with the engine's own provider.
// Its values are then the true ones, since those of uuid() and timestamp() differ in the rebuilt object.
func (r *Rebuilt) takeBuiltIn(address string, saved object, begun []*operation) bool {
	i := slices.IndexFunc(begun, func(o *operation) bool {
		return o.builtIn && o.Action != plans.Delete && (o.ID == "" || o.ID == saved.id())
	})
	if rebuilt := r.state.current(address); i >= 0 && begun[i].finished && rebuilt != nil {
		rebuilt["attributes"] = saved["attributes"]
	}
	return i >= 0
}
