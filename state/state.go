package state

import (
	"cmp"
	"maps"
	"slices"
)

// State is one snapshot of what the engine manages.
type State struct {
	// FormatVersion is that of the file, 1 to 4.
	FormatVersion int
	// EngineVersion is the version that wrote the file. Format 1 records neither it nor a lineage.
	EngineVersion string
	Lineage       string
	Serial        uint64
	// Outputs are the root module's. A sensitive one has a sensitive [Value].
	Outputs map[string]Value
	// Resources are in address order.
	Resources []*Resource
}

// Resource is a resource block within one instance of its module.
type Resource struct {
	// Address has no instance key.
	Address Address
	// Instances are in key order, each current object before the deposed ones of its key.
	Instances []*Instance
}

// Instance is one real object.
type Instance struct {
	Address Address
	// Provider is never nil in a state that was read. Instances share it.
	Provider *Provider
	// Deposed is empty for the current object of an address. Otherwise it is the key of an object that has been
	// replaced and is not destroyed yet.
	Deposed             string
	Tainted             bool
	CreateBeforeDestroy bool
	SchemaVersion       uint64
	// Dependencies are resources, or in old states also modules, in address order. Instances share the slice.
	Dependencies []Address
	// SensitivePaths are the attributes that the file marks. Attributes masks these, and may mask more.
	SensitivePaths []Path
	Attributes     Value
}

// Instances returns the current object of every address, in address order, tainted ones included.
func (s *State) Instances() []*Instance {
	var all []*Instance
	for _, r := range s.Resources {
		for _, inst := range r.Instances {
			if inst.Deposed == "" {
				all = append(all, inst)
			}
		}
	}
	return all
}

// Instance returns the current object at addr, or nil.
func (s *State) Instance(addr Address) *Instance {
	i, ok := slices.BinarySearchFunc(s.Resources, addr.Resource(), func(r *Resource, a Address) int { return r.Address.Compare(a) })
	if !ok {
		return nil
	}
	instances := s.Resources[i].Instances
	i, ok = slices.BinarySearchFunc(instances, &Instance{Address: addr}, compareInstances)
	if !ok {
		return nil
	}
	return instances[i]
}

// Modules returns the root module, and each module instance that holds a resource at any depth, in order.
func (s *State) Modules() []ModulePath {
	seen := map[ModulePath]bool{"": true}
	for _, r := range s.Resources {
		if seen[r.Address.Module] {
			continue
		}
		steps := r.Address.Module.Steps()
		for i := range steps {
			seen[NewModulePath(steps[:i+1]...)] = true
		}
	}
	return slices.SortedFunc(maps.Keys(seen), ModulePath.Compare)
}

// compareInstances orders the objects of one resource.
func compareInstances(a, b *Instance) int {
	return cmp.Or(a.Address.Key.Compare(b.Address.Key), cmp.Compare(a.Deposed, b.Deposed))
}
