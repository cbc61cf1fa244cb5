package state

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// storedInstance is an instance in format 4.
type storedInstance struct {
	Key                 json.RawMessage   `json:"index_key"`
	Status              string            `json:"status"`
	Deposed             string            `json:"deposed"`
	Provider            string            `json:"provider"`
	SchemaVersion       uint64            `json:"schema_version"`
	Attributes          json.RawMessage   `json:"attributes"`
	Flat                map[string]string `json:"attributes_flat"`
	Sensitive           [][]storedStep    `json:"sensitive_attributes"`
	Dependencies        []string          `json:"dependencies"`
	DependsOn           []string          `json:"depends_on"`
	CreateBeforeDestroy bool              `json:"create_before_destroy"`
}

// storedStep is a step of a sensitive path: an attribute's name, or a key together with its type.
type storedStep struct {
	Value json.RawMessage `json:"value"`
}

// resource reads one resource of format 4, whose keys may come in any order.
func (r *reader) resource() error {
	var (
		addr             Address
		module, provider string
		instances        []*Instance
		// Early versions of 0.12 name dependencies relative to the module.
		relative = map[*Instance][]string{}
	)
	err := r.object(func(key string) error {
		switch key {
		case "module":
			return r.dec.Decode(&module)
		case "mode":
			return r.dec.Decode(&addr.Mode)
		case "type":
			return r.dec.Decode(&addr.Type)
		case "name":
			return r.dec.Decode(&addr.Name)
		case "provider":
			return r.dec.Decode(&provider)
		case "instances":
			return r.array(func() error {
				var stored storedInstance
				if err := r.dec.Decode(&stored); err != nil {
					return err
				}
				inst, err := r.instance(&stored)
				if len(stored.Dependencies) == 0 && len(stored.DependsOn) > 0 {
					relative[inst] = stored.DependsOn
				}
				instances = append(instances, inst)
				return err
			})
		}
		return r.skip()
	})
	if err != nil {
		return err
	}
	if addr.Type == "" || addr.Name == "" || !slices.Contains([]Mode{Managed, Data, Ephemeral}, addr.Mode) {
		return damaged("the resource that ends at byte %d lacks a type, a name or a known mode", r.dec.InputOffset())
	}
	addr.Module, err = r.module(module)
	if err != nil {
		return err
	}
	for _, inst := range instances {
		if inst.Provider == nil {
			inst.Provider, err = r.provider(providerOrImplied(provider, addr.Type))
			if err != nil {
				return err
			}
		}
		if names := relative[inst]; names != nil {
			inst.Dependencies = relativeDependencies(addr.Module, names)
		}
		if inst.Attributes.form == typedForm && (addr.Type == "terraform_data" || addr.Type == "terraform_remote_state") {
			inst.Attributes.form = builtinForm
		}
	}
	r.add(addr, instances)
	return nil
}

func (r *reader) instance(stored *storedInstance) (*Instance, error) {
	key, ok := storedKey(stored.Key)
	if !ok {
		return nil, damaged("%.40q is not an instance key", stored.Key)
	}
	inst := &Instance{
		Address:             Address{Key: key},
		Deposed:             stored.Deposed,
		Tainted:             stored.Status == "tainted",
		CreateBeforeDestroy: stored.CreateBeforeDestroy,
		SchemaVersion:       stored.SchemaVersion,
		Attributes:          Value{raw: "{}"},
	}
	switch {
	case len(stored.Attributes) > 0 && string(stored.Attributes) != "null":
		inst.Attributes = Value{raw: compact(stored.Attributes), form: typedForm}
	case stored.Flat != nil:
		inst.Attributes = expandFlat(stored.Flat)
	}
	for _, steps := range stored.Sensitive {
		inst.SensitivePaths = append(inst.SensitivePaths, storedPath(steps))
	}
	var err error
	if stored.Provider != "" {
		inst.Provider, err = r.provider(stored.Provider)
		if err != nil {
			return nil, err
		}
	}
	inst.Dependencies, err = r.absoluteDependencies(stored.Dependencies)
	return inst, err
}

func storedKey(raw json.RawMessage) (Key, bool) {
	if len(raw) == 0 || string(raw) == "null" {
		return Key{}, true
	}
	if raw[0] == '"' {
		var name string
		err := json.Unmarshal(raw, &name)
		return StringKey(name), err == nil
	}
	index, err := strconv.Atoi(string(raw))
	return IntKey(index), err == nil && index >= 0
}

// storedPath ends at a step that it cannot follow, such as a set's element, so the whole collection is masked.
func storedPath(steps []storedStep) Path {
	path := make(Path, 0, len(steps))
	for _, step := range steps {
		var typed storedStep
		if json.Unmarshal(step.Value, &typed) == nil {
			step = typed
		}
		key, ok := storedKey(step.Value)
		if !ok || key.IsZero() {
			break
		}
		path = append(path, key)
	}
	return path
}

func (r *reader) module(s string) (ModulePath, error) {
	if path, ok := r.modules[s]; ok || s == "" {
		return path, nil
	}
	addr, err := ParseAddress(s)
	if err != nil || !addr.IsModule() {
		return "", damaged("%.200q is not the address of a module", s)
	}
	r.modules[s] = addr.Module
	return addr.Module, nil
}

func (r *reader) absoluteDependencies(names []string) ([]Address, error) {
	if len(names) == 0 {
		return nil, nil
	}
	id := strings.Join(names, "\n")
	if list, ok := r.dependencies[id]; ok {
		return list, nil
	}
	list := make([]Address, len(names))
	for i, name := range names {
		addr, ok := r.addresses[name]
		if !ok {
			var err error
			addr, err = ParseAddress(name)
			if err != nil {
				return nil, damaged("a dependency has an %v", err)
			}
			r.addresses[name] = addr
		}
		list[i] = addr
	}
	slices.SortFunc(list, Address.Compare)
	r.dependencies[id] = list
	return list, nil
}

// relativeDependencies reads references such as `aws_subnet.a.*`, `data.aws_ami.b[0]` and `module.c.output`. Old
// engines also listed locals and variables, which are not in state and are dropped.
func relativeDependencies(module ModulePath, names []string) []Address {
	var list []Address
	for _, name := range names {
		name, _, _ = strings.Cut(name, "[")
		parts := strings.SplitN(name, ".", 4)
		addr := Address{Module: module, Mode: Managed}
		if parts[0] == "data" {
			addr.Mode, parts = Data, parts[1:]
		}
		switch {
		case len(parts) < 2 || parts[0] == "local" || parts[0] == "var" || !hclsyntax.ValidIdentifier(parts[0]):
			continue
		case parts[0] == "module":
			addr = Address{Module: NewModulePath(append(module.Steps(), ModuleStep{Name: parts[1]})...)}
		default:
			addr.Type, addr.Name = parts[0], parts[1]
		}
		list = append(list, addr)
	}
	slices.SortFunc(list, Address.Compare)
	return slices.Compact(list)
}

// providerOrImplied falls back, as the engine does, on the first word of the resource's type.
func providerOrImplied(provider, resourceType string) string {
	if provider == "" {
		provider, _, _ = strings.Cut(resourceType, "_")
	}
	return provider
}
