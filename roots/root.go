package roots

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// Root is one root module with one state. Its JSON form is part of the fleet's histories.
type Root struct {
	// Name is unique among the roots. Empty means Dir.
	Name string `json:"name,omitempty"`
	// Dir is the absolute path of the folder, where the engine runs. With Git it is a
	// path in the repository, with forward slashes.
	Dir string `json:"dir"`
	// Git, for the fleet, is a repository's URL, without credentials. Ref is a full commit
	// hash, or a branch or a tag that each plan resolves; the apply uses its plan's commit.
	Git string `json:"git,omitempty"`
	Ref string `json:"ref,omitempty"`

	// Workspace and Engine are as in command.Host.
	Workspace string `json:"workspace,omitempty"`
	Engine    string `json:"engine,omitempty"`
	// BackendConfig is what -backend-config takes. The fleet refuses a credential here:
	// that belongs in a file, or in the workers' environment.
	BackendConfig []string `json:"backend_config,omitempty"`
	// State, for the fleet, names the root's state, on which one workflow works at a time. A [Query] sets
	// it to the state's identity. Empty means a name made of Git, Dir, Workspace and BackendConfig.
	State string `json:"state,omitempty"`

	// Env sets variables of the engine's environment, such as AWS_PROFILE. The fleet refuses a credential here.
	Env map[string]string `json:"env,omitempty"`

	// VarFiles are relative to Dir. Vars, Secrets and Inputs win over them.
	VarFiles []string `json:"var_files,omitempty"`
	// Vars gives variables values that are not secret.
	Vars map[string]json.RawMessage `json:"vars,omitempty"`
	// Secrets gives variables the names of secrets, for the host to look up.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Inputs gives variables the outputs of other roots, which this one then depends on.
	Inputs map[string]Input `json:"inputs,omitempty"`
	// DependsOn names more roots that must be applied first.
	DependsOn []string `json:"depends_on,omitempty"`

	// Publish, for the fleet, names the outputs to copy into its result. Sensitive ones stay masked.
	Publish []string `json:"publish,omitempty"`
	// ReadOnly marks a root that is not run. Other roots only read its outputs.
	ReadOnly bool `json:"read_only,omitempty"`

	// Variant is set for each of the roots that one folder's manifest lists.
	Variant string `json:"variant,omitempty"`
	// After names variants. This root is applied or destroyed only when all the selected roots of those have been.
	After []string `json:"after,omitempty"`
	// RemoteStates lists the terraform_remote_state blocks that read other roots, which
	// this one then depends on.
	RemoteStates []RemoteState `json:"remote_states,omitempty"`
	// Placeholders gives this root's outputs the values that later roots are planned
	// with while the real ones are not known.
	Placeholders map[string]json.RawMessage `json:"placeholders,omitempty"`
	// SecretOutputs names the outputs that may hold a secret which the root is given, though they are not declared sensitive.
	SecretOutputs []string `json:"secret_outputs,omitempty"`
}

// Input names an output of another root.
type Input struct {
	Root   string `json:"root"`
	Output string `json:"output"`
}

// RemoteState is a terraform_remote_state block that reads another root's state.
type RemoteState struct {
	Root string `json:"root"`
	// Module is the folder that has the block, from the reading root's, and Name is its label.
	Module string `json:"module"`
	Name   string `json:"name"`
	// Address is that of the block's instance.
	Address string `json:"address,omitempty"`
	// Settings tells this instance from the block's others, if it has any, by values such as "config.key" and "workspace".
	Settings map[string]string `json:"settings,omitempty"`
	// Outputs names those that the configuration uses. Empty means that it may use any.
	Outputs []string `json:"outputs,omitempty"`
	// Sensitive says that one of them is declared sensitive, or is among that root's SecretOutputs.
	Sensitive bool `json:"sensitive,omitempty"`
}

func (r Root) name() string { return cmp.Or(r.Name, r.Dir) }

// Folder is the name without the variant. For a root that a [Query] found, that is its path from the query's folder.
func (r Root) Folder() string {
	if r.Variant == "" {
		return r.Name
	}
	return strings.TrimSuffix(r.Name, "@"+r.Variant)
}

// Dependencies names the roots that must be applied before this one, in sorted order.
func (r Root) Dependencies() []string {
	names := slices.Concat(r.DependsOn, r.Lenders())
	slices.Sort(names)
	return slices.Compact(names)
}

// Lenders names those of the dependencies whose outputs this root takes, in sorted order.
func (r Root) Lenders() []string {
	var names []string
	for _, input := range r.Inputs {
		names = append(names, input.Root)
	}
	for _, state := range r.RemoteStates {
		names = append(names, state.Root)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Environ returns an environment with the root's Env set in it.
func (r Root) Environ(env []string) []string {
	for _, name := range sortedKeys(r.Env) {
		env = environ.Env(env).With(name, r.Env[name])
	}
	return env
}

// OwnVars gives the root's VarFiles and Vars.
func (r Root) OwnVars() (vars arguments.Vars) {
	for _, path := range r.VarFiles {
		vars = append(vars, arguments.File(path))
	}
	for _, name := range sortedKeys(r.Vars) {
		vars = append(vars, arguments.Value(name, r.Vars[name]))
	}
	return vars
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
