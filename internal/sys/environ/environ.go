// Package environ is a process environment as a value, so that a run never
// reads or changes the host's own.
package environ

import (
	"os"
	"runtime"
	"slices"
	"strings"
)

// Env lists NAME=VALUE entries. The last entry for a name wins.
type Env []string

// Or returns env, or the process's environment when env is nil.
func Or(env []string) Env {
	if env == nil {
		return os.Environ()
	}
	return env
}

func sameName(a, b string) bool {
	return a == b || runtime.GOOS == "windows" && strings.EqualFold(a, b)
}

// Get returns a variable's value, or "".
func (e Env) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if n, value, _ := strings.Cut(entry, "="); sameName(n, name) {
			return value
		}
	}
	return ""
}

// Map gives the value of each variable.
func (e Env) Map() map[string]string {
	values := map[string]string{}
	for _, entry := range e {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return values
}

// With returns a copy with the variable set.
func (e Env) With(name, value string) Env {
	return append(e.Without(func(n string) bool { return sameName(n, name) }), name+"="+value)
}

// Without returns a copy that lacks the variables whose names match.
func (e Env) Without(match func(name string) bool) Env {
	kept := make(Env, 0, len(e)+1)
	for _, entry := range e {
		if name, _, _ := strings.Cut(entry, "="); !match(name) {
			kept = append(kept, entry)
		}
	}
	return kept
}
