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
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
)

// evaluator works out what one root's own configuration and settings say. It knows of no other root.
type evaluator struct {
	query Query
	tree  *survey.Tree
	// library and used hold what has been read from each module, which many roots may share.
	library *static.Library
	used    map[*config.Module]map[string][]string
}

// evaluate returns a root as each engine reads it, with the values that its run will have.
func (ev *evaluator) evaluate(e *entry) []*static.Root {
	if e.evaluated == nil {
		for _, tree := range ev.tree.Configurations(e.folder) {
			e.evaluated = append(e.evaluated, ev.library.Root(static.Input{Tree: tree, Workspace: ev.workspaceOf(e), Variable: ev.variablesOf(e, tree.Root)}))
		}
	}
	return e.evaluated
}

func (ev *evaluator) variablesOf(e *entry, root *config.Module) func(string) (cty.Value, bool) {
	read := func(given arguments.Vars) func() *inputs.Variables {
		return sync.OnceValue(func() *inputs.Variables {
			variables, _ := inputs.ReadVariables(root, e.Environ(ev.query.Env), given, &redact.Set{}) // the run reports mistakes
			return variables
		})
	}
	all, ofCommand := read(append(e.OwnVars(), ev.query.Vars...)), read(ev.query.Vars)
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

func (ev *evaluator) folderOf(e *entry) project.Folder {
	return project.Folder{Dir: e.Dir, Env: e.Environ(ev.query.Env), Workspace: cmp.Or(e.Workspace, ev.query.Workspace)}
}

func (ev *evaluator) workspaceOf(e *entry) string {
	if folder := ev.folderOf(e); e.workspace == "" {
		e.workspace = cmp.Or(folder.Workspace, folder.WorkspaceNow())
	}
	return e.workspace
}

// outputsUsed names the outputs that a module takes from one of its remote states, or gives nil if it may take any.
func (ev *evaluator) outputsUsed(m *config.Module, name string) []string {
	if ev.used[m] == nil {
		ev.used[m] = refs.OutputsTaken(m)
	}
	return ev.used[m][name]
}
