package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// shareVariables gives each root the variables that it can take, and refuses those that none can.
func shareVariables(vars arguments.Vars, jobs []*job) error {
	var problems diags.Diagnostics
	for _, v := range vars {
		taken := false
		for _, j := range jobs {
			takes := j.module.Variables[v.Name] != nil || j.folder.Unparsable
			if v.Path != "" {
				takes = hasVariableFile(j.folder.Dir, v.Path)
			}
			if takes {
				j.givenVars = append(j.givenVars, v)
				taken = true
			}
		}
		switch {
		case taken:
		case v.Path != "":
			problems.Fail(&diags.InvalidArgumentsError{}, "No root has the variable file", fmt.Sprintf("The path %q is taken from each root's folder. For a file that they share, give an absolute path.", v.Path))
		default:
			problems.Fail(&diags.InvalidArgumentsError{}, "No root declares the variable", fmt.Sprintf("Check the spelling of %q.", v.Name))
		}
	}
	return problems.Err()
}

// ephemeralVars gives those of the root's variables that a saved plan does not
// hold. An apply refuses the others, so files are taken apart.
func ephemeralVars(j *job) (vars arguments.Vars, err error) {
	if j.Plan.Header.EphemeralVariables == nil {
		return nil, nil
	}
	values, problems := inputs.ReadVariables(j.module, nil, j.vars, &redact.Set{})
	for _, name := range j.Plan.Header.EphemeralVariables {
		if value, _ := values.Value(name); values.Given[name] {
			vars = append(vars, arguments.Secret(name, value))
		}
	}
	return vars, problems.Err()
}

// recordedSettings gives what an earlier -backend-config added to the root's
// backend block. Init forgets those under -reconfigure, and with a backend's
// defaults in their place a plan could be of another state.
func recordedSettings(block *config.Backend, record project.BackendRecord) (settings map[string]any, warnings diags.Diagnostics) {
	if record.Type == "" {
		return nil, nil
	}
	if block == nil || block.Type != record.Type {
		warnings.Warn("The backend has changed", fmt.Sprintf("The root was initialised with the %q backend. The plan is of the state in the configured one, and nothing is migrated.", record.Type))
		return nil, warnings
	}
	settings, _ = jsontree.Tree(record.Config).(map[string]any)
	jsontree.Prune(settings) // The record has null for each setting that was not given.
	var changed []string
	maps.DeleteFunc(settings, func(name string, recorded any) bool {
		expr := config.Attribute(block.Body, name)
		if now, ok := config.Text(expr); ok && now != fmt.Sprint(recorded) {
			changed = append(changed, name)
		}
		return expr != nil
	})
	if body, ok := block.Body.(*hclsyntax.Body); ok {
		for _, inner := range body.Blocks {
			delete(settings, inner.Type)
		}
	}
	if changed != nil {
		slices.Sort(changed)
		warnings.Warn("The backend has changed",
			fmt.Sprintf("The root was initialised with another %s. The block's setting is used unless -backend-config gives one, and nothing is migrated.", strings.Join(changed, " and ")))
	}
	if len(settings) > 0 {
		warnings.Warn("Backend settings kept from the last init: "+strings.Join(slices.Sorted(maps.Keys(settings)), ", "),
			"The block does not set them. -backend-config wins over them; to drop them, remove the root's data directory.")
	}
	return settings, warnings
}
