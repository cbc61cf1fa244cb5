package moves

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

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

// editState does to a state what `state mv` does for each step, without starting the engine once for each.
func editState(text []byte, steps []Move) ([]byte, error) {
	var file members
	var resources []storedResource
	if json.Unmarshal(text, &file) != nil || string(file["version"]) != "4" || json.Unmarshal(file["resources"], &resources) != nil {
		return nil, failure(nil, "Cannot rehearse state commands", "The state is encrypted under -state, or is not of format 4.")
	}
	// An address holds its current object and any deposed ones.
	objects := map[state.Address]storedResource{}
	for _, r := range resources {
		for _, instance := range r.Instances {
			addr := state.Address{Module: r.Module.Module, Mode: r.Mode, Type: r.Type, Name: r.Name}
			switch key := decode(instance["index_key"]).(type) {
			case string:
				addr.Key = state.StringKey(key)
			case json.Number:
				index, _ := key.Int64() // The engine has read this state.
				addr.Key = state.IntKey(int(index))
			}
			objects[addr] = storedResource{Provider: r.Provider, Instances: append(objects[addr].Instances, instance)}
		}
	}
	for _, step := range steps {
		if objects[step.From].Instances == nil || objects[step.To].Instances != nil {
			return nil, failure(nil, "The state does not agree with the plan", fmt.Sprintf("%s cannot move to %s. Plan again.", step.From, step.To))
		}
		objects[step.To] = objects[step.From]
		delete(objects, step.From)
	}

	resources = resources[:0]
	var previous state.Address
	for _, addr := range slices.SortedFunc(maps.Keys(objects), state.Address.Compare) {
		if addr.Resource() != previous {
			previous = addr.Resource()
			resources = append(resources, storedResource{state.Address{Module: addr.Module}, addr.Mode, addr.Type, addr.Name, objects[addr].Provider, nil})
		}
		for _, instance := range objects[addr].Instances {
			delete(instance, "index_key")
			if index, ok := addr.Key.AsInt(); ok {
				instance["index_key"], _ = json.Marshal(index)
			} else if name, ok := addr.Key.AsString(); ok {
				instance["index_key"], _ = json.Marshal(name)
			}
		}
		last := &resources[len(resources)-1]
		last.Instances = append(last.Instances, objects[addr].Instances...)
	}
	var err error
	if file["resources"], err = json.Marshal(resources); err != nil {
		return nil, err
	}
	return json.Marshal(file)
}
