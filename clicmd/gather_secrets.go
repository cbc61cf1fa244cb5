package clicmd

import (
	"cmp"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/state"
)

// concealVariables masks the values of the root's sensitive variables wherever they stand in its state. A provider
// may copy one to an attribute that is not marked, such as an ID.
func concealVariables(s *state.State, dir string, env environ.Env, vars arguments.Vars) *state.State {
	var secrets redact.Set
	valueMissing := false
	// Whichever engine wrote the state, its variables count. A file of state needs no configuration.
	for _, openTofu := range []bool{false, true} {
		root, _ := config.Load(cmp.Or(dir, "."), openTofu)
		values, _ := inputs.ReadVariables(root, env, vars, &secrets)
		for name, v := range root.Variables {
			valueMissing = valueMissing || v.Sensitive && !values.Has(name)
		}
	}
	// A value that was given only to the apply is still known from the attributes that the engine did mark.
	if valueMissing {
		for _, inst := range s.Instances() {
			var attributes any
			_ = inst.Attributes.Decode(&attributes) // Anything fits.
			for _, path := range inst.SensitivePaths {
				secrets.Add(jsontree.Leaves(partAt(attributes, path))...)
			}
		}
	}
	if secrets.Empty() {
		return s
	}
	return s.Conceal(secrets.Holds)
}

// partAt follows a path as far as it leads.
func partAt(tree any, path state.Path) any {
	for _, key := range path {
		name, _ := key.AsString()
		index, isIndex := key.AsInt()
		if object, ok := tree.(map[string]any); ok {
			tree = object[name]
		} else if list, ok := tree.([]any); ok && isIndex && index < len(list) {
			tree = list[index]
		}
	}
	return tree
}
