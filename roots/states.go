package roots

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
)

// backendSettings holds a backend's settings as [backend.Identify] takes them. Each is a string.
type backendSettings map[string]any

// add takes the members of an object. It reports false if the object itself is unknown.
func (b backendSettings) add(prefix string, object cty.Value) bool {
	if !object.IsKnown() {
		return false
	}
	if object.IsNull() || !object.CanIterateElements() {
		return true
	}
	for key, value := range object.Elements() {
		name, named := asText(key)
		text, err := convert.Convert(value, cty.String)
		switch {
		case !named: // a block is a list of one object
			b.add(prefix, value)
		case !value.IsKnown():
			b[prefix+name] = backend.Unknown
		case err != nil:
			b.add(prefix+name+".", value)
		case !text.IsNull():
			b[prefix+name] = text.AsString()
		}
	}
	return true
}

func (b backendSettings) addJSON(text []byte) {
	var object ctyjson.SimpleJSONValue
	if object.UnmarshalJSON(text) == nil {
		b.add("", object.Value)
	}
}

func (b backendSettings) addBlock(s *scope, prefix string, body hcl.Body) {
	attrs, _ := body.JustAttributes() // it complains of nested blocks, and gives the attributes
	for name, attr := range attrs {
		b.add(prefix, cty.ObjectVal(map[string]cty.Value{name: s.value(attr.Expr)}))
	}
	if native, ok := body.(*hclsyntax.Body); ok {
		for _, block := range native.Blocks {
			b.addBlock(s, prefix+block.Type+".", block.Body)
		}
	}
}

// rootModule is the reading that has a root's .tofu files, if there are any.
func (e *entry) rootModule() *config.Module { return e.folder.Readings[len(e.folder.Readings)-1] }

func (e *entry) backendType() string {
	if block := e.rootModule().Backend; block != nil {
		return block.Type
	}
	return engine.LocalBackend
}

// stateOf identifies a root's state, as far as its settings tell.
func (r *repository) stateOf(e *entry) backend.StateID {
	block := e.rootModule().Backend
	identify := func(settings backendSettings) backend.StateID {
		if block != nil {
			given, _ := inputs.ReadBackendConfig(e.Dir, slices.Concat(r.query.BackendConfig, e.BackendConfig)) // the run reports mistakes
			settings.addBlock(r.scope(e, e.rootModule()), "", block.Body)
			settings.addJSON(given.Settings())
		}
		return backend.Identify(e.backendType(), settings, backend.Folder{Dir: e.Dir, Env: r.query.Env, Workspace: r.workspaceOf(e)})
	}
	if id := identify(backendSettings{}); id.Known() || e.Variant != "" {
		return id
	}
	// An earlier init may have been given the rest.
	recorded := backendSettings{}
	if record := project.Open(r.folderOf(e)).BackendRecord(); record.Type == e.backendType() {
		recorded.addJSON(record.Config)
	}
	return identify(recorded)
}

// stateReadBy identifies the state that a terraform_remote_state block reads, as far as the block tells.
func stateReadBy(s *scope, block hcl.Attributes) (kind string, id backend.StateID) {
	arguments := backendSettings{}
	for _, name := range []string{"backend", "workspace"} {
		if block[name] != nil {
			arguments.add("", cty.ObjectVal(map[string]cty.Value{name: s.value(block[name].Expr)}))
		}
	}
	kind, _ = arguments["backend"].(string)
	workspace, _ := arguments["workspace"].(string)
	settings := backendSettings{}
	if block["config"] != nil && !settings.add("", s.value(block["config"].Expr)) {
		return kind, id
	}
	return kind, backend.Identify(kind, settings, backend.Folder{Dir: s.root.Dir, Env: s.repository.query.Env, Workspace: workspace})
}

// linkRemoteStates finds the root that each terraform_remote_state block reads.
func (r *repository) linkRemoteStates() {
	owners := map[backend.StateID][]*entry{}
	// unplaced holds the types of backend under which some root's state is not known.
	unplaced := map[string]bool{}
	for _, e := range r.entries {
		if id := r.stateOf(e); id.Known() {
			if id.Type != engine.LocalBackend { // whose path differs from checkout to checkout
				e.State = cmp.Or(e.State, id.String())
			}
			id.Server = "" // a block that reads a state often leaves it out
			owners[id] = append(owners[id], e)
		} else {
			unplaced[e.backendType()] = true
		}
	}
	for _, e := range r.entries {
		r.eachModule(e, func(s *scope, x *expressions) {
			for _, name := range sortedKeys(x.remoteStates) {
				kind, id := stateReadBy(s, x.remoteStates[name])
				id.Server = ""
				switch found := owners[id]; {
				case len(found) == 1:
					e.addRemoteState(found[0], s.module, name, x.outputsOf(name))
				case (!id.Known() || len(found) > 1 || unplaced[kind]) && e.DependsOn == nil:
					e.problems.Warn("Cannot tell whose state a root reads", fmt.Sprintf(
						`%s has terraform_remote_state.%s in %s. If that reads a root of this repository, list it under "depends_on" in %s.`,
						e.Name, name, r.tree.Rel(s.module.Dir), r.tree.Rel(filepath.Join(e.Dir, "tfrun.json"))))
					e.readsUnknownState = true
				}
			}
		})
	}
}

func (e *entry) addRemoteState(owner *entry, module *config.Module, name string, outputs []string) {
	if owner == e || slices.Contains(e.independent, owner.Name) {
		return
	}
	relative, _ := filepath.Rel(e.Dir, module.Dir) // both are absolute
	state := RemoteState{Root: owner.Name, Module: filepath.ToSlash(relative), Name: name, Outputs: outputs, Sensitive: hasSensitiveOutput(owner.folder, outputs)}
	// Both engines' readings of the module may have the block. OpenTofu's is the later.
	e.RemoteStates = slices.DeleteFunc(e.RemoteStates, func(other RemoteState) bool { return other.Module == state.Module && other.Name == name })
	e.RemoteStates = append(e.RemoteStates, state)
}
