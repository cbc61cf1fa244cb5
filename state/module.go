package state

import (
	"cmp"
	"strconv"
	"strings"
)

// ModulePath is the address of a module in the engine's spelling, such as `module.a[0].module.b`. The root module's
// is empty. Get one from [ParseAddress] or [NewModulePath], so that equal paths are equal strings.
type ModulePath string

// ModuleStep is one module call of a path, with its instance key.
type ModuleStep struct {
	Name string
	Key  Key
}

// NewModulePath joins steps, the outermost first.
func NewModulePath(steps ...ModuleStep) ModulePath {
	parts := make([]string, len(steps))
	for i, step := range steps {
		parts[i] = "module." + step.Name + step.Key.String()
	}
	return ModulePath(strings.Join(parts, "."))
}

// Steps returns the module calls of the path, the outermost first.
func (p ModulePath) Steps() []ModuleStep {
	var steps []ModuleStep
	for p != "" {
		var step ModuleStep
		step, p = p.cut()
		steps = append(steps, step)
	}
	return steps
}

// Compare orders paths step by step, a parent before its children and indexes by number.
func (p ModulePath) Compare(other ModulePath) int {
	for p != other && p != "" && other != "" {
		var a, b ModuleStep
		a, p = p.cut()
		b, other = other.cut()
		if c := cmp.Or(cmp.Compare(a.Name, b.Name), a.Key.Compare(b.Key)); c != 0 {
			return c
		}
	}
	return cmp.Compare(len(p), len(other))
}

// cut splits off the first step. Sorting calls it often, so it relies on the canonical spelling, whose escapes are
// Go's but for doubled template markers, and not on the HCL parser.
func (p ModulePath) cut() (ModuleStep, ModulePath) {
	s := strings.TrimPrefix(string(p), "module.")
	end := strings.IndexAny(s, ".[")
	if end < 0 {
		return ModuleStep{Name: s}, ""
	}
	step, s := ModuleStep{Name: s[:end]}, s[end:]
	if s[0] == '[' {
		if quoted, err := strconv.QuotedPrefix(s[1:]); err == nil {
			name, _ := strconv.Unquote(quoted)
			step.Key = StringKey(strings.ReplaceAll(strings.ReplaceAll(name, "$${", "${"), "%%{", "%{"))
			s = strings.TrimPrefix(s[1+len(quoted):], "]")
		} else {
			var digits string
			digits, s, _ = strings.Cut(s[1:], "]")
			index, _ := strconv.Atoi(digits)
			step.Key = IntKey(index)
		}
	}
	return step, ModulePath(strings.TrimPrefix(s, "."))
}
