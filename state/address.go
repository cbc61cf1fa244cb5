package state

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Mode says which kind of block declares a resource.
type Mode string

// The modes, spelled as in the engine's JSON. The address of a module has none.
const (
	Managed   Mode = "managed"
	Data      Mode = "data"
	Ephemeral Mode = "ephemeral"
)

// maxAddressLen bounds an address or a query, far above any real one.
const maxAddressLen = 64 << 10

// Address names a module, a module instance, a resource or a resource instance. It is comparable, so it can key a
// map. The zero Address is the root module.
type Address struct {
	Module ModulePath
	// Mode, Type and Name are empty in the address of a module.
	Mode Mode
	Type string
	Name string
	// Key is the resource's instance key. A module's keys are in Module.
	Key Key
}

// ParseAddress reads anything that the engine's -target option takes, such as `module.net`, `aws_vpc.main` or
// `module.net["eu"].data.aws_ami.base[0]`.
func ParseAddress(s string) (Address, error) {
	addr, err := parseAddress(s)
	if err != nil {
		return Address{}, fmt.Errorf("invalid address %.200q: %w", s, err)
	}
	return addr, nil
}

// errKey is worded for its usual cause.
var errKey = errors.New(`an instance key is a whole number or a string in double quotes, as in [0] or ["a"]; ` +
	`a shell removes the double quotes unless the address is in single ones`)

func parseAddress(s string) (Address, error) {
	if len(s) > maxAddressLen {
		return Address{}, fmt.Errorf("it is longer than %d bytes", maxAddressLen)
	}
	if strings.TrimSpace(s) == "" {
		return Address{}, errors.New("it is empty")
	}
	traversal, problems := hclsyntax.ParseTraversalAbs([]byte(s), "", hcl.InitialPos)
	if problems.HasErrors() {
		if problems[0].Summary == "Index value required" {
			return Address{}, errKey
		}
		return Address{}, fmt.Errorf("%s: %s", strings.ToLower(problems[0].Summary), strings.TrimSuffix(problems[0].Detail, "."))
	}
	parts, err := namedParts(traversal)
	if err != nil {
		return Address{}, err
	}

	var steps []ModuleStep
	for len(parts) > 0 && parts[0] == (ModuleStep{Name: "module"}) {
		if len(parts) == 1 {
			return Address{}, errors.New(`"module" must be followed by the name of a module call`)
		}
		steps, parts = append(steps, parts[1]), parts[2:]
	}
	addr := Address{Module: NewModulePath(steps...)}
	if len(parts) == 0 {
		return addr, nil
	}

	addr.Mode = Managed
	switch parts[0] {
	case ModuleStep{Name: "data"}, ModuleStep{Name: "ephemeral"}:
		addr.Mode, parts = Mode(parts[0].Name), parts[1:]
	case ModuleStep{Name: "resource"}:
		parts = parts[1:]
	}
	switch {
	case len(parts) < 2 || !parts[0].Key.IsZero():
		return Address{}, errors.New("a resource needs a type and a name, as in aws_vpc.main")
	case len(parts) > 2:
		return Address{}, fmt.Errorf("%q follows the resource's name, but an address names no attribute", parts[2].Name)
	}
	addr.Type, addr.Name, addr.Key = parts[0].Name, parts[1].Name, parts[1].Key
	return addr, nil
}

// namedParts joins each name of a traversal with the key that follows it.
func namedParts(traversal hcl.Traversal) ([]ModuleStep, error) {
	var parts []ModuleStep
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			parts = append(parts, ModuleStep{Name: step.Name})
		case hcl.TraverseAttr:
			parts = append(parts, ModuleStep{Name: step.Name})
		case hcl.TraverseIndex:
			last := &parts[len(parts)-1]
			if !last.Key.IsZero() {
				return nil, fmt.Errorf("%q has two instance keys", last.Name)
			}
			if step.Key.Type() == cty.String {
				last.Key = StringKey(step.Key.AsString())
				continue
			}
			n, accuracy := step.Key.AsBigFloat().Int64()
			if accuracy != big.Exact || int64(int(n)) != n {
				return nil, errKey
			}
			last.Key = IntKey(int(n))
		}
	}
	return parts, nil
}

// String returns the address as the engine spells it.
func (a Address) String() string {
	if a.IsModule() {
		return string(a.Module)
	}
	var b strings.Builder
	if a.Module != "" {
		b.WriteString(string(a.Module) + ".")
	}
	switch {
	case a.Mode != Managed && a.Mode != "":
		b.WriteString(string(a.Mode) + ".")
	case a.Type == "module" || a.Type == "data" || a.Type == "ephemeral" || a.Type == "resource":
		b.WriteString("resource.")
	}
	b.WriteString(a.Type + "." + a.Name + a.Key.String())
	return b.String()
}

// IsModule reports whether a names a module or a module instance, not a resource.
func (a Address) IsModule() bool { return a.Type == "" }

// Resource returns a without the resource's instance key.
func (a Address) Resource() Address {
	a.Key = Key{}
	return a
}

// Contains reports whether -target=a selects b. An address contains itself, and one that ends without a key
// contains every instance.
func (a Address) Contains(b Address) bool {
	if !a.IsModule() {
		return a == b || a.Key.IsZero() && a == b.Resource()
	}
	rest, ok := strings.CutPrefix(string(b.Module), string(a.Module))
	return ok && (a.Module == "" || rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Compare orders addresses by module, mode, type, name and key, with indexes in numeric order. A module comes before
// its resources, and those before its child modules.
func (a Address) Compare(b Address) int {
	if c := a.Module.Compare(b.Module); c != 0 {
		return c
	}
	return cmp.Or(cmp.Compare(a.Mode, b.Mode), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name), a.Key.Compare(b.Key))
}

// MarshalText implements [encoding.TextMarshaler].
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. Empty text is the root module.
func (a *Address) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*a = Address{}
		return nil
	}
	*a, err = ParseAddress(string(text))
	return err
}
