package roots

import (
	"cmp"
	"sync"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/project/refs"
	"github.com/tfrun-sdk/tfrun/internal/project/static"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
)

// evaluate returns a root as each engine reads it, with the values that its run will have.
func (r *repository) evaluate(e *entry) []*static.Root {
	if e.evaluated == nil {
		for _, tree := range r.tree.Configurations(e.folder) {
			e.evaluated = append(e.evaluated, r.library.Root(static.Input{Tree: tree, Workspace: r.workspaceOf(e), Variable: r.variablesOf(e, tree.Root)}))
		}
	}
	return e.evaluated
}

func (r *repository) variablesOf(e *entry, root *config.Module) func(string) (cty.Value, bool) {
	read := func(given arguments.Vars) func() *inputs.Variables {
		return sync.OnceValue(func() *inputs.Variables {
			variables, _ := inputs.ReadVariables(root, r.query.Env, given, &redact.Set{}) // the run reports mistakes
			return variables
		})
	}
	all, ofCommand := read(append(e.OwnVars(), r.query.Vars...)), read(r.query.Vars)
	return func(name string) (cty.Value, bool) {
		_, isInput := e.written.Inputs[name]
		_, isSecret := e.Secrets[name]
		if (isInput || isSecret) && !ofCommand().Given[name] {
			return cty.DynamicVal, true
		}
		text, isSet := all().Value(name)
		var value ctyjson.SimpleJSONValue
		if text == nil || value.UnmarshalJSON(text) != nil {
			return cty.DynamicVal, isSet
		}
		return value.Value, true
	}
}

func (r *repository) folderOf(e *entry) project.Folder {
	return project.Folder{Dir: e.Dir, Env: r.query.Env, Workspace: cmp.Or(e.Workspace, r.query.Workspace)}
}

func (r *repository) workspaceOf(e *entry) string {
	if e.workspace == "" {
		e.workspace = r.folderOf(e).Workspace
	}
	if e.workspace == "" {
		e.workspace = r.folderOf(e).WorkspaceNow()
	}
	return e.workspace
}

// outputsUsed names the outputs that a module takes from one of its remote states, or gives nil if it may take any.
func (r *repository) outputsUsed(m *config.Module, name string) []string {
	if r.used[m] == nil {
		r.used[m] = refs.OutputsTaken(m)
	}
	return r.used[m][name]
}
