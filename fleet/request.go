package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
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

// Root is one root module with one state. It has the fields of [roots.Root], and [RootOf] converts one.
type Root struct {
	// Name is unique in the request. Empty means Dir.
	Name string `json:"name,omitempty"`
	// Dir is the absolute path of a folder that every worker shares, where the engine
	// runs in place. With Git it is a path in the repository, with forward slashes.
	Dir string `json:"dir"`
	// Git is a repository's URL, without credentials. Ref is a full commit hash, or
	// a branch or a tag that each plan resolves; the apply uses its plan's commit.
	Git string `json:"git,omitempty"`
	Ref string `json:"ref,omitempty"`

	// Workspace and Engine are as in command.Host.
	Workspace string `json:"workspace,omitempty"`
	Engine    string `json:"engine,omitempty"`
	// BackendConfig is what -backend-config takes. A credential belongs in a file
	// or in the workers' environment, and is refused here.
	BackendConfig []string `json:"backend_config,omitempty"`
	// State names the root's state, for when one state is reached by several roots.
	// Empty means a name made of Git, Dir, Workspace and BackendConfig.
	State string `json:"state,omitempty"`

	// VarFiles are relative to Dir. Vars, Secrets and Inputs win over them.
	VarFiles []string `json:"var_files,omitempty"`
	// Vars gives variables values that are not secret.
	Vars map[string]json.RawMessage `json:"vars,omitempty"`
	// Secrets gives variables the names of secrets, for [WorkerOptions.Secret] to look up.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Inputs gives variables the outputs of other roots, which this one then depends
	// on. The worker reads them from those roots' states each time that it plans.
	Inputs map[string]Input `json:"inputs,omitempty"`
	// DependsOn names more roots that must be applied first.
	DependsOn []string `json:"depends_on,omitempty"`

	// Publish names the outputs to copy into the [Result]. Sensitive ones stay masked.
	Publish []string `json:"publish,omitempty"`
	// ReadOnly marks a root that is not run. Other roots only read its outputs.
	ReadOnly bool `json:"read_only,omitempty"`

	// The rest are described in [roots.Root].

	Variant      string                     `json:"variant,omitempty"`
	RemoteStates []roots.RemoteState        `json:"remote_states,omitempty"`
	Placeholders map[string]json.RawMessage `json:"placeholders,omitempty"`
	// SecretOutputs is as in [roots.Root].
	SecretOutputs []string `json:"secret_outputs,omitempty"`
}

// Input names an output of another root in the request.
type Input struct {
	Root   string `json:"root"`
	Output string `json:"output"`
}

// WorkflowID is the id of the workflow that runs the root. It is the same for
// every run of one state, and Temporal keeps one workflow open for an id.
func (r Root) WorkflowID() string { return "tfrun-root-" + r.stateKey() }

func (r Root) stateKey() string {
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

func (r Root) name() string { return cmp.Or(r.Name, r.Dir) }

func (r Root) dependencies() []string { return r.described().Dependencies() }

func (o Operation) applies() bool { return o == Apply || o == Destroy }

func (o Operation) order() roots.Order {
	switch o {
	case Destroy:
		return roots.Reverse
	case Drift:
		return roots.Unordered
	}
	return roots.Forward
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
