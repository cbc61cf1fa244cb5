package state

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// legacyResource is one instance key of a resource in formats 1 to 3.
type legacyResource struct {
	Provider  string          `json:"provider"`
	DependsOn []string        `json:"depends_on"`
	Primary   *legacyObject   `json:"primary"`
	Deposed   []*legacyObject `json:"deposed"`
	// Tainted is format 1's. Later formats flag the object itself.
	Tainted []*legacyObject `json:"tainted"`
}

type legacyObject struct {
	ID         string            `json:"id"`
	Attributes map[string]string `json:"attributes"`
	Tainted    bool              `json:"tainted"`
	Meta       struct {
		// SchemaVersion is a number or a string of digits.
		SchemaVersion json.RawMessage `json:"schema_version"`
	} `json:"meta"`
}

// legacyModule reads one module of formats 1 to 3, whose keys may come in any order.
func (r *reader) legacyModule() error {
	type entry struct {
		addr      Address
		dependsOn []string
		instances []*Instance
	}
	var (
		path    []string
		entries []entry
		outputs = map[string]Value{}
	)
	err := r.object(func(key string) error {
		switch key {
		case "path":
			return r.dec.Decode(&path)
		case "outputs":
			return r.object(func(name string) error { return r.output(name, outputs) })
		case "resources":
			return r.object(func(name string) error {
				var stored legacyResource
				if err := r.dec.Decode(&stored); err != nil {
					return err
				}
				addr, ok := legacyAddress(name)
				if !ok {
					return damaged("%.200q is not the name of a resource", name)
				}
				provider, err := r.provider(providerOrImplied(stored.Provider, addr.Type))
				entries = append(entries, entry{addr.Resource(), stored.DependsOn, stored.instances(addr.Key, provider)})
				return err
			})
		}
		return r.skip()
	})
	if err != nil {
		return err
	}
	if len(path) == 0 || path[0] != "root" {
		return damaged(`the path of the module that ends at byte %d does not start with "root"`, r.dec.InputOffset())
	}
	steps := make([]ModuleStep, len(path)-1)
	for i, name := range path[1:] {
		steps[i].Name = name
	}
	module := NewModulePath(steps...)
	if module == "" {
		for name, v := range outputs {
			v.form = flatForm
			r.state.Outputs[name] = v
		}
	}
	for _, e := range entries {
		e.addr.Module = module
		dependencies := relativeDependencies(module, e.dependsOn)
		for _, inst := range e.instances {
			inst.Dependencies = dependencies
		}
		r.add(e.addr, e.instances)
	}
	return nil
}

// legacyAddress reads `[data.]type.name[.index]`.
func legacyAddress(s string) (Address, bool) {
	addr := Address{Mode: Managed}
	parts := strings.SplitN(s, ".", 5)
	if len(parts) > 2 && parts[0] == "data" {
		addr.Mode, parts = Data, parts[1:]
	}
	if len(parts) == 3 {
		index, err := strconv.Atoi(parts[2])
		if err != nil || index < 0 {
			return Address{}, false
		}
		addr.Key, parts = IntKey(index), parts[:2]
	}
	if len(parts) != 2 || parts[0] == "" || parts[1] == "" {
		return Address{}, false
	}
	addr.Type, addr.Name = parts[0], parts[1]
	return addr, true
}

// instances numbers the deposed objects as the engine does when it upgrades a state. Format 1's first tainted object
// is the current one if there is no primary; the others wait to be destroyed, like deposed ones.
func (l *legacyResource) instances(key Key, provider *Provider) []*Instance {
	current, others := l.Primary, l.Deposed
	for _, o := range l.Tainted {
		if o == nil {
			continue
		}
		o.Tainted = true
		if current == nil {
			current = o
		} else {
			others = append(others, o)
		}
	}
	var all []*Instance
	for i, o := range append([]*legacyObject{current}, others...) {
		if o == nil {
			continue
		}
		if o.Attributes == nil {
			o.Attributes = map[string]string{}
		}
		if o.Attributes["id"] == "" && o.ID != "" {
			o.Attributes["id"] = o.ID
		}
		inst := &Instance{Address: Address{Key: key}, Provider: provider, Tainted: o.Tainted, Attributes: expandFlat(o.Attributes)}
		// A provider could store anything in meta; what is not a number is no version.
		inst.SchemaVersion, _ = strconv.ParseUint(strings.Trim(string(o.Meta.SchemaVersion), `"`), 10, 64)
		if i > 0 {
			inst.Deposed = fmt.Sprintf("%08x", i)
		}
		all = append(all, inst)
	}
	return all
}
