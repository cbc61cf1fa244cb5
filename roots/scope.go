package roots

import (
	"cmp"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// scope evaluates the expressions of one of a root's modules, as far as they are plain:
// literals, paths, the workspace, locals, a few functions, and the root's own variables.
// All else is unknown.
type scope struct {
	repository *repository
	root       *entry
	module     *config.Module
	// locals and variables are filled as they are asked for.
	locals    map[string]cty.Value
	variables map[string]cty.Value
}

func (r *repository) scope(root *entry, module *config.Module) *scope {
	return &scope{repository: r, root: root, module: module, locals: map[string]cty.Value{}}
}

// eachModule visits the modules of a root, as either engine reads them.
func (r *repository) eachModule(root *entry, visit func(*scope, *expressions)) {
	for _, dir := range root.folder.Modules {
		for _, module := range r.tree.Folders[dir].Readings {
			visit(r.scope(root, module), r.expressionsOf(module))
		}
	}
}

func (r *repository) folderOf(e *entry) project.Folder {
	return project.Folder{Dir: e.Dir, Env: r.query.Env, Workspace: cmp.Or(e.Workspace, r.query.Workspace)}
}

func (r *repository) workspaceOf(e *entry) string {
	folder := r.folderOf(e)
	if folder.Workspace != "" {
		return folder.Workspace
	}
	return folder.WorkspaceNow()
}

func (s *scope) value(expr hcl.Expression) cty.Value {
	if _, native := expr.(hclsyntax.Expression); !native && nestsTooDeeply(expr) {
		return cty.DynamicVal
	}
	named := map[string]map[string]cty.Value{}
	for _, reference := range expr.Variables() {
		kind, name := reference.RootName(), config.StepName(reference, 1)
		named[kind] = merged(named[kind], map[string]cty.Value{name: s.lookUp(kind, name)})
	}
	context := &hcl.EvalContext{Variables: map[string]cty.Value{}, Functions: s.functions()}
	for kind, values := range named {
		context.Variables[kind] = cty.ObjectVal(values)
	}
	value, _ := expr.Value(context) // a part that fails is unknown
	return value
}

// nestsTooDeeply judges the strings of a JSON expression, which evaluation would parse with no limit.
func nestsTooDeeply(expr hcl.Expression) (deep bool) {
	literal, _ := expr.Value(nil)
	for _, part := range cty.DeepValues(literal) {
		if text, ok := asText(part); ok && textfile.CheckTemplate([]byte(text)) != nil {
			return true
		}
	}
	return false
}

func asText(value cty.Value) (string, bool) {
	if !value.IsKnown() || value.IsNull() || value.Type() != cty.String {
		return "", false
	}
	return value.AsString(), true
}

func (s *scope) lookUp(kind, name string) cty.Value {
	switch {
	case kind == "path" && name == "module":
		relative, _ := filepath.Rel(s.root.Dir, s.module.Dir)
		return cty.StringVal(filepath.ToSlash(cmp.Or(relative, s.module.Dir)))
	case kind == "path" && name == "root":
		return cty.StringVal(".")
	case kind == "path" && name == "cwd":
		return cty.StringVal(filepath.ToSlash(s.root.Dir))
	case (kind == "terraform" || kind == "tofu") && name == "workspace":
		return cty.StringVal(s.repository.workspaceOf(s.root))
	case kind == "local":
		return s.local(name)
	case kind == "var" && s.module.Dir == s.root.Dir:
		return s.variable(name)
	}
	return cty.DynamicVal
}

func (s *scope) local(name string) cty.Value {
	if _, met := s.locals[name]; !met {
		s.locals[name] = cty.DynamicVal // which ends a cycle
		if expr := s.repository.expressionsOf(s.module).locals[name]; expr != nil {
			s.locals[name] = s.value(expr)
		}
	}
	return s.locals[name]
}

func (s *scope) variable(name string) cty.Value {
	if s.variables == nil {
		s.readVariables()
	}
	value, known := s.variables[name]
	_, isInput := s.root.Inputs[name]
	_, isSecret := s.root.Secrets[name]
	if !known || isInput || isSecret {
		return cty.DynamicVal
	}
	return value
}

func (s *scope) readVariables() {
	given := append(s.root.OwnVars(), s.repository.query.Vars...)
	variables, _ := inputs.ReadVariables(s.module, s.repository.query.Env, given, &redact.Set{}) // the run reports mistakes
	s.variables = map[string]cty.Value{}
	for name, tree := range variables.Effective() {
		var value ctyjson.SimpleJSONValue
		if tree != nil && value.UnmarshalJSON(jsontree.Marshal(tree)) == nil {
			s.variables[name] = value.Value
		} else if fallback := s.module.Variables[name].Default; fallback != nil {
			s.variables[name], _ = fallback.Value(nil)
		}
	}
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

// functions gives those that paths and the names of states are commonly made with.
func (s *scope) functions() map[string]function.Function {
	onPath := func(change func(string) string) function.Function {
		return function.New(&function.Spec{
			Params: []function.Parameter{{Type: cty.String}},
			Type:   function.StaticReturnType(cty.String),
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
				return cty.StringVal(filepath.ToSlash(change(args[0].AsString()))), nil
			},
		})
	}
	return map[string]function.Function{
		"abspath":  onPath(func(path string) string { return files.Resolve(s.root.Dir, path) }),
		"basename": onPath(filepath.Base),
		"dirname":  onPath(filepath.Dir),
		"format":   stdlib.FormatFunc,
		"join":     stdlib.JoinFunc,
		"lower":    stdlib.LowerFunc,
		"merge":    stdlib.MergeFunc,
	}
}
