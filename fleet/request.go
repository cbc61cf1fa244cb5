package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/roots"
)

// Request describes a rollout. All of it is stored in Temporal's history.
type Request struct {
	Roots []Root `json:"roots"`
	// Concurrency caps the roots in progress, counting those that wait for
	// approval. Zero means 10.
	Concurrency int     `json:"concurrency,omitempty"`
	Options     Options `json:"options"`
}

// Operation is what a rollout does to its roots.
type Operation string

// The operations.
const (
	// Apply takes each root after those that it depends on.
	Apply Operation = "apply"
	// Destroy takes each root before those that it depends on.
	Destroy Operation = "destroy"
	// Drift plans each root, in any order, and changes nothing.
	Drift Operation = "drift"
	// Preview plans each root with the planned outputs of those before it, and changes nothing.
	Preview Operation = "plan"
)

// Options holds what the roots of a rollout have in common. The zero value
// applies each plan once it is approved.
type Options struct {
	// Operation is Apply when empty.
	Operation Operation `json:"operation,omitempty"`
	// AutoApprove applies whatever is planned, except after a lost machine.
	AutoApprove bool `json:"auto_approve,omitempty"`
	// ApprovalTimeout declines a plan that has waited this long. Zero means never.
	ApprovalTimeout time.Duration `json:"approval_timeout,omitempty"`
	// LockTimeout is how long to wait for a held lock, or for another run of the
	// same state. Zero means an hour.
	LockTimeout time.Duration `json:"lock_timeout,omitempty"`
	// HeartbeatTimeout is how long a worker may be silent before it counts as dead.
	// Zero means 20 seconds.
	HeartbeatTimeout time.Duration `json:"heartbeat_timeout,omitempty"`
	// MachineTimeout is how long an apply waits for a dead worker's successor,
	// before the machine counts as lost. Zero means ten minutes.
	MachineTimeout time.Duration `json:"machine_timeout,omitempty"`
}

func (o Options) withDefaults() Options {
	o.Operation = cmp.Or(o.Operation, Apply)
	o.LockTimeout = cmp.Or(o.LockTimeout, time.Hour)
	o.HeartbeatTimeout = cmp.Or(o.HeartbeatTimeout, 20*time.Second)
	o.MachineTimeout = cmp.Or(o.MachineTimeout, 10*time.Minute)
	return o
}

// Root is one root module with one state. What a [roots.Query] finds goes into a request as it is.
// Without Git, its Dir is a folder that every worker shares, where the engine runs in place.
type Root = roots.Root

// Input names an output of another root in the request. The worker reads it from
// that root's state each time that it plans.
type Input = roots.Input

// WorkflowID is the id of the workflow that runs the root. It is the same for
// every run of one state, and Temporal keeps one workflow open for an id.
func WorkflowID(root Root) string { return "tfrun-root-" + stateKey(root) }

func stateKey(r Root) string {
	if r.State != "" {
		return shortHash(r.State)
	}
	repository := strings.TrimSuffix(strings.TrimSuffix(r.Git, "/"), ".git")
	place := []string{repository, path.Clean(r.Dir), cmp.Or(r.Workspace, backend.DefaultWorkspace)}
	return shortHash(append(place, r.BackendConfig...)...)
}

func shortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:10])
}

func nameOf(r Root) string { return cmp.Or(r.Name, r.Dir) }

func (o Operation) applies() bool { return o == Apply || o == Destroy }

func (o Operation) order() roots.Order {
	switch o {
	case Destroy:
		return roots.Reverse
	case Drift:
		return roots.Unordered
	case Apply:
		return roots.Forward
	}
	return roots.ByDependencies
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
