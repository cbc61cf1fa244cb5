package moves

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/state"
)

// snapshot is what matching needs of one plan.
type snapshot struct {
	// changes has every current managed instance, unchanged ones included, in address order.
	changes []*change
	// planned finds a change by its address in the plan, and stored by its address in the state.
	planned, stored map[state.Address]*change
	// configured has the arguments that each resource block sets.
	configured map[string]map[string]json.RawMessage
}

type change struct {
	address, stored state.Address
	// action joins the engine's steps, as in "delete,create".
	action   string
	provider string
	values   changeValues
}

type changeValues struct {
	Actions         []string
	Before, After   json.RawMessage
	AfterUnknown    json.RawMessage `json:"after_unknown"`
	BeforeSensitive json.RawMessage `json:"before_sensitive"`
	AfterSensitive  json.RawMessage `json:"after_sensitive"`
	Importing       *struct{}
}

type configModule struct {
	Resources []struct {
		Address     string
		Expressions map[string]json.RawMessage
	}
	Calls map[string]struct{ Module configModule } `json:"module_calls"`
}

// parseSnapshot reads the output of `show -json PLAN`. plans.Plan would not do: it drops the unchanged instances,
// which occupy addresses, and the configuration.
func parseSnapshot(document []byte) (*snapshot, error) {
	var in struct {
		Changes []struct {
			Address  string
			Previous string `json:"previous_address"`
			Provider string `json:"provider_name"`
			Deposed  string
			Change   changeValues
		} `json:"resource_changes"`
		Configuration struct {
			Root configModule `json:"root_module"`
		}
	}
	if err := json.Unmarshal(document, &in); err != nil {
		return nil, fmt.Errorf("reading the plan's JSON: %w", err)
	}
	s := &snapshot{planned: map[state.Address]*change{}, stored: map[state.Address]*change{}, configured: map[string]map[string]json.RawMessage{}}
	known := addressCache{}
	for _, r := range in.Changes {
		c := &change{action: strings.Join(r.Change.Actions, ","), provider: r.Provider, values: r.Change}
		var err error
		if c.address, err = known.parse(r.Address); err == nil {
			c.stored, err = known.parse(cmp.Or(r.Previous, r.Address))
		}
		if err != nil {
			return nil, err
		}
		if c.address.Mode != state.Managed || r.Deposed != "" {
			continue
		}
		s.changes, s.planned[c.address] = append(s.changes, c), c
		if c.hasObject() {
			s.stored[c.stored] = c
		}
	}
	slices.SortFunc(s.changes, func(a, b *change) int { return a.address.Compare(b.address) })
	s.addModule("", in.Configuration.Root)
	return s, nil
}

// addressCache parses each resource once, however many instances it has.
type addressCache map[string]state.Address

// plainKey matches an index, or a key that has no escapes.
var plainKey = regexp.MustCompile(`^\[(?:([0-9]{1,9})|"([\w./ -]*)")\]$`)

func (cache addressCache) parse(s string) (addr state.Address, err error) {
	i := max(strings.LastIndexByte(s, '['), 0)
	key := plainKey.FindStringSubmatch(s[i:])
	if key == nil {
		return state.ParseAddress(s)
	}
	addr, ok := cache[s[:i]]
	if !ok {
		if addr, err = state.ParseAddress(s[:i]); err != nil {
			return state.ParseAddress(s)
		}
		cache[s[:i]] = addr
	}
	addr.Key = state.StringKey(key[2])
	if index, err := strconv.Atoi(key[1]); err == nil {
		addr.Key = state.IntKey(index)
	}
	return addr, nil
}

func (s *snapshot) addModule(prefix string, m configModule) {
	for _, r := range m.Resources {
		s.configured[prefix+r.Address] = r.Expressions
	}
	for name, call := range m.Calls {
		s.addModule(prefix+"module."+name+".", call.Module)
	}
}

// hasObject reports whether the state has an object for c, which may be nil.
func (c *change) hasObject() bool {
	return c != nil && c.action != "create" && c.values.Importing == nil
}

// isDeclared reports whether the configuration has the address of c, which may be nil.
func (c *change) isDeclared() bool { return c != nil && c.action != "delete" && c.action != "forget" }

func (c *change) isReplace() bool { return c.action == "delete,create" || c.action == "create,delete" }

// movedByUser tells a moved block of the configuration from the engine's own move between no key and index 0.
func (c *change) movedByUser() bool {
	implied := func(k state.Key) bool { return k.IsZero() || k == state.IntKey(0) }
	return c.stored != c.address && (c.stored.Resource() != c.address.Resource() || !implied(c.stored.Key) || !implied(c.address.Key))
}

// blockOf names the resource block that declares an instance.
func blockOf(addr state.Address) string {
	steps := addr.Module.Steps()
	for i := range steps {
		steps[i].Key = state.Key{}
	}
	addr.Module = state.NewModulePath(steps...)
	return addr.Resource().String()
}

// isCounted reports whether count numbers the instance, or a module around it.
func isCounted(addr state.Address) bool {
	return slices.ContainsFunc(append(addr.Module.Steps(), state.ModuleStep{Key: addr.Key}), func(step state.ModuleStep) bool {
		_, ok := step.Key.AsInt()
		return ok
	})
}
