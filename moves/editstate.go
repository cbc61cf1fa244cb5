package moves

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/state"
)

// members is a JSON object whose values pass through untouched.
type members = map[string]json.RawMessage

type storedResource struct {
	Module    state.Address `json:"module,omitzero"`
	Mode      state.Mode    `json:"mode"`
	Type      string        `json:"type"`
	Name      string        `json:"name"`
	Provider  string        `json:"provider,omitempty"`
	Instances []members     `json:"instances"`
}

// stateFile is a state of format 4 that can be edited. What it does not edit passes through untouched.
type stateFile struct {
	top members
	// objects holds, at each address, the current object and any deposed ones.
	objects map[state.Address]storedResource
}

func parseStateFile(text []byte) (*stateFile, error) {
	var top members
	var resources []storedResource
	if json.Unmarshal(text, &top) != nil || string(top["version"]) != "4" || json.Unmarshal(top["resources"], &resources) != nil {
		return nil, diags.Failure(nil, "Cannot rehearse state commands", "The state is encrypted under -state, or is not of format 4.")
	}
	objects := map[state.Address]storedResource{}
	for _, r := range resources {
		for _, instance := range r.Instances {
			addr := state.Address{Module: r.Module.Module, Mode: r.Mode, Type: r.Type, Name: r.Name}
			switch key := jsontree.Tree(instance["index_key"]).(type) {
			case string:
				addr.Key = state.StringKey(key)
			case json.Number:
				index, _ := key.Int64() // The engine has read this state.
				addr.Key = state.IntKey(int(index))
			}
			objects[addr] = storedResource{Provider: r.Provider, Instances: append(objects[addr].Instances, instance)}
		}
	}
	return &stateFile{top, objects}, nil
}

// newEmpty starts a state of another lineage, for the engine that wrote f.
func (f *stateFile) newEmpty() *stateFile {
	top := members{"version": f.top["version"], "terraform_version": f.top["terraform_version"], "lineage": jsontree.Marshal(rand.Text()), "outputs": []byte("{}")}
	return &stateFile{top, map[state.Address]storedResource{}}
}

// move does what `state mv` does, without starting the engine once for each object. into may be f itself.
func (f *stateFile) move(m Move, into *stateFile) error {
	if f.objects[m.From].Instances == nil || into.objects[m.To].Instances != nil {
		return diags.Failure(nil, "The state does not agree with the plan", fmt.Sprintf("%s cannot move to %s. Plan again.", m.From, m.To))
	}
	into.objects[m.To] = f.objects[m.From]
	delete(f.objects, m.From)
	return nil
}

// encodeNext gives the state's text, with the next serial.
func (f *stateFile) encodeNext() []byte {
	objects := f.objects
	resources := []storedResource{}
	var previous state.Address
	for _, addr := range slices.SortedFunc(maps.Keys(objects), state.Address.Compare) {
		if addr.Resource() != previous {
			previous = addr.Resource()
			resources = append(resources, storedResource{state.Address{Module: addr.Module}, addr.Mode, addr.Type, addr.Name, objects[addr].Provider, nil})
		}
		for _, instance := range objects[addr].Instances {
			delete(instance, "index_key")
			if index, ok := addr.Key.AsInt(); ok {
				instance["index_key"] = jsontree.Marshal(index)
			} else if name, ok := addr.Key.AsString(); ok {
				instance["index_key"] = jsontree.Marshal(name)
			}
		}
		last := &resources[len(resources)-1]
		last.Instances = append(last.Instances, objects[addr].Instances...)
	}
	serial, _ := strconv.ParseUint(string(f.top["serial"]), 10, 64) // A new state has none.
	top := maps.Clone(f.top)
	top["serial"] = jsontree.Marshal(serial + 1)
	top["resources"] = jsontree.Marshal(resources)
	return jsontree.Marshal(top)
}

// sameState reports whether two pulls gave one state. A backend that has none may make up another lineage each time.
func sameState(a, b []byte) bool {
	x, _ := jsontree.Tree(a).(map[string]any)
	y, _ := jsontree.Tree(b).(map[string]any)
	isEmpty := func(s map[string]any) bool { return jsontree.IsEmpty(s["resources"]) && jsontree.IsEmpty(s["outputs"]) }
	return isEmpty(x) && isEmpty(y) || x["lineage"] == y["lineage"] && x["serial"] == y["serial"]
}
