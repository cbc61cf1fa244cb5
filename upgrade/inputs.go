package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/environ"
	"github.com/tfrun-sdk/tfrun/internal/inputs"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/redact"
	"github.com/tfrun-sdk/tfrun/internal/textfile"
)

// shareVariables gives each root the variables that it can take, and refuses those that none can.
func (u *upgrade) shareVariables() bool {
	taken := make([]bool, len(u.Args.Vars))
	for _, j := range u.jobs {
		module, mistakes := config.Load(j.dir, u.target.Name == engine.OpenTofu)
		j.module = module
		for i, v := range u.Args.Vars {
			if v.Path != "" && exists(config.Resolve(j.dir, v.Path)) || v.Path == "" && (module.Variables[v.Name] != nil || mistakes.HasErrors()) {
				j.vars, taken[i] = append(j.vars, v), true
			}
		}
	}
	for i, v := range u.Args.Vars {
		switch {
		case taken[i]:
		case v.Path != "":
			u.problems.Fail(&diags.InvalidArgumentsError{}, "No root has the variable file", fmt.Sprintf("The path %q is taken from each root's folder. For a file that they share, give an absolute path.", v.Path))
		default:
			u.problems.Fail(&diags.InvalidArgumentsError{}, "No root declares the variable", fmt.Sprintf("Check the spelling of %q.", v.Name))
		}
	}
	return !u.problems.HasErrors()
}

// variableFiles puts the root's variables in private files, and returns the flags that name them.
func variableFiles(j *job, env environ.Env, private string) (flags []string, err error) {
	values, _ := inputs.ReadVariables(j.module, env, j.vars, &redact.Set{}) // init has checked them
	paths, err := values.Files.Write(private, "vars")
	for _, path := range paths {
		flags = append(flags, "-var-file="+path)
	}
	return flags, err
}

// ephemeralVars gives those of the root's variables that a saved plan does not
// hold. An apply refuses the others, so files are taken apart.
func ephemeralVars(j *job) (vars arguments.Vars, err error) {
	wanted := j.Plan.Header.EphemeralVariables
	for _, v := range j.vars {
		if slices.Contains(wanted, v.Name) {
			vars = append(vars, v)
		}
		if v.Path == "" || wanted == nil {
			continue
		}
		src, err := textfile.Read(config.Resolve(j.dir, v.Path))
		if err != nil {
			return nil, err
		}
		file, mistakes := textfile.Parse(src, v.Path, strings.EqualFold(filepath.Ext(v.Path), ".json"))
		if mistakes.HasErrors() {
			return nil, fmt.Errorf("%s changed after the plan was made", v.Path)
		}
		for name, attr := range config.Attributes(file.Body, wanted...) {
			if value, mistakes := attr.Expr.Value(nil); !mistakes.HasErrors() {
				vars = append(vars, arguments.Secret(name, ctyjson.SimpleJSONValue{Value: value}))
			}
		}
	}
	return vars, nil
}

// recordedSettings gives what an earlier -backend-config added to the root's
// backend block. Init forgets those under -reconfigure, and with a backend's
// defaults in their place a plan could be of another state.
func (j *job) recordedSettings(dataDir string) map[string]any {
	var record struct {
		Backend struct {
			Type   string
			Config json.RawMessage
		}
	}
	text, _ := readRaw(filepath.Join(j.dir, dataDir, "terraform.tfstate"))
	if json.Unmarshal(text, &record) != nil || record.Backend.Type == "" {
		return nil
	}
	block := j.module.Backend
	if block == nil || block.Type != record.Backend.Type {
		j.Diagnostics.Warn("The backend has changed", fmt.Sprintf("The root was initialised with the %q backend. The plan is of the state in the configured one, and nothing is migrated.", record.Backend.Type))
		return nil
	}
	tree, _ := jsontree.Parse(record.Backend.Config)
	settings, _ := pruned(tree).(map[string]any)
	var changed []string
	for name, attr := range config.Attributes(block.Body, slices.Collect(maps.Keys(settings))...) {
		if now, ok := config.Text(attr.Expr); ok && now != fmt.Sprint(settings[name]) {
			changed = append(changed, name)
		}
		delete(settings, name)
	}
	if body, ok := block.Body.(*hclsyntax.Body); ok {
		for _, inner := range body.Blocks {
			delete(settings, inner.Type)
		}
	}
	if slices.Sort(changed); changed != nil {
		j.Diagnostics.Warn("The backend has changed",
			fmt.Sprintf("The root was initialised with another %s. The block's setting is used unless -backend-config gives one, and nothing is migrated.", strings.Join(changed, " and ")))
	}
	if len(settings) > 0 {
		j.Diagnostics.Warn("Backend settings kept from the last init: "+strings.Join(slices.Sorted(maps.Keys(settings)), ", "),
			"The block does not set them. -backend-config wins over them; to drop them, remove the root's data directory.")
	}
	return settings
}

// pruned drops the settings that were not given, which the record has as null or empty.
func pruned(node any) any {
	switch node := node.(type) {
	case map[string]any:
		if maps.DeleteFunc(node, func(_ string, v any) bool { return pruned(v) == nil }); len(node) == 0 {
			return nil
		}
	case []any:
		if len(node) == 0 {
			return nil
		}
	}
	return node
}

// initArgs gives the options of an init that never migrates a state. It puts a
// file of backend settings in the private folder.
func (u *upgrade) initArgs(j *job, private string) (arguments.Init, error) {
	args := arguments.Init{Backend: arguments.Backend{Reconfigure: true}, Vars: j.vars, State: arguments.State{NoLock: true}}
	if j.module.Backend == nil {
		return args, nil
	}
	if len(j.settings) > 0 {
		path := filepath.Join(private, "recorded-backend.json")
		if err := os.WriteFile(path, jsontree.Marshal(j.settings), 0o600); err != nil {
			return args, err
		}
		args.Backend.Config = arguments.BackendConfig{path}
	}
	args.Backend.Config = append(args.Backend.Config, u.Args.BackendConfig...)
	return args, nil
}
