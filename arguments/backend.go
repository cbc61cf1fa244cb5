package arguments

import (
	"fmt"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// Backend completes a partial backend block, and says what to do if the backend
// has changed since the folder was initialised. By default a change is refused.
type Backend struct {
	Config BackendConfig
	// Reconfigure starts using the new backend, and leaves the state behind.
	Reconfigure bool
	// MigrateState copies the state to the new backend. Wherever the engine
	// would ask first, it also needs ForceCopy.
	MigrateState bool
	// ForceCopy implies MigrateState, and overwrites any state in the new backend.
	ForceCopy bool
}

// BackendConfig holds what -backend-config takes: NAME=VALUE, or a file's path.
// Later entries win. The values reach the engine in private files.
type BackendConfig []string

// Format prints no values, since they are often credentials.
func (c BackendConfig) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "(%d settings)", len(c)) }

// Flags declares the group's flags.
func (b *Backend) Flags() []Flag {
	config := flagvalue.List((*[]string)(&b.Config))
	config.Texts = nil
	return []Flag{
		{Name: "backend-config", Argument: "NAME=VALUE|FILE", Value: config, Help: "Complete the backend block. Repeatable."},
		{Name: "reconfigure", Steps: toInit, Value: flagvalue.Bool(&b.Reconfigure), Help: "Use a changed backend, and leave the state behind."},
		{Name: "migrate-state", Steps: toInit, Value: flagvalue.Bool(&b.MigrateState), Help: "Copy the state to a changed backend."},
		{Name: "force-copy", Steps: toInit, Value: flagvalue.Bool(&b.ForceCopy), Help: "Migrate without asking, over any state that is there."},
	}
}

func (b Backend) validate() (problems diags.Diagnostics) {
	if b.Reconfigure && (b.MigrateState || b.ForceCopy) {
		problems.Add(invalid("Conflicting flags", "-reconfigure leaves the state behind and -migrate-state copies it: choose one."))
	}
	return problems
}
