package all

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/roots"
)

// secretPrefix keeps a manifest from naming any other variable of the environment.
const secretPrefix = "TFRUN_SECRET_"

func secretsIn(env environ.Env) SecretSource {
	return func(_ context.Context, name string) (string, error) {
		text := env.Get(secretPrefix + name)
		if text == "" { // a CI system gives an empty value for a secret that it does not have
			return "", fmt.Errorf("%s is not set", secretPrefix+name)
		}
		return text, nil
	}
}

// readVariables gathers the manifest's values, its secrets, and then those of the command's that the root declares.
func (root *setup) readVariables(ctx context.Context, given arguments.Vars, lookUp SecretSource) {
	root.vars = root.OwnVars()
	given = slices.DeleteFunc(slices.Clone(given), func(v arguments.Var) bool { return v.Name != "" && !declares(root.readings, v.Name) })
	if len(given) > 0 && len(root.Secrets)+len(root.Inputs) > 0 {
		own, _ := inputs.ReadVariables(root.readings[0], nil, given, &redact.Set{}) // the run reports mistakes
		root.overridden = own.Given
	}
	for _, name := range sortedKeys(root.Secrets) {
		if root.overridden[name] {
			continue
		}
		text, err := lookUp(ctx, root.Secrets[name])
		if err != nil {
			root.varsErr = errors.Join(root.varsErr, diags.Failure(errors.Join(err, &diags.MissingVariableError{Names: []string{name}}), "A secret is missing",
				fmt.Sprintf("The manifest of %s gives the variable %q the secret %q: %s.", root.Name, name, root.Secrets[name], err)))
			continue
		}
		secret := arguments.Text(name, text)
		secret.Secret = true
		root.vars = append(root.vars, secret)
	}
	root.vars = append(root.vars, given...)
	root.learnSecrets()
}

func (root *setup) learnSecrets() {
	for _, v := range root.vars {
		if text, isJSON := v.Reveal(); v.Secret && isJSON {
			root.secrets.AddJSON([]byte(text))
		} else if v.Secret {
			root.secrets.Add(text)
		}
	}
}

func declares(readings []*config.Module, variable string) bool {
	return slices.ContainsFunc(readings, func(m *config.Module) bool { return m.Variables[variable] != nil })
}

// checkVariables refuses a file that is not there, and a value that no root of the repository declares.
// The roots that are not selected count, so that one command line suits every pull request.
func checkVariables(given arguments.Vars, units []*unit, others []roots.Root) error {
	var problems diags.Diagnostics
	isDeclared := func(name string) bool {
		return slices.ContainsFunc(units, func(u *unit) bool { return declares(u.readings, name) }) ||
			slices.ContainsFunc(others, func(root roots.Root) bool { return declares(readRootModule(root.Dir), name) })
	}
	for _, v := range given {
		switch {
		case v.Name == "" && !files.Exists(v.Path):
			problems.AddError(report.InvalidArguments("Cannot read a variable file", "There is no file %s.", v.Path))
		case v.Name != "" && !isDeclared(v.Name):
			problems.AddError(report.InvalidArguments("Value for an undeclared variable", "No root declares the variable %q.", v.Name))
		}
	}
	return problems.Err()
}

// readRootModule reads a folder as each engine does, or once if they read the same files. The run reports mistakes.
func readRootModule(dir string) []*config.Module {
	asOpenTofu, _ := config.Load(dir, true)
	if !asOpenTofu.HasTofuFiles {
		return []*config.Module{asOpenTofu}
	}
	asTerraform, _ := config.Load(dir, false)
	return []*config.Module{asOpenTofu, asTerraform}
}

// typeOf gives a variable's type, which is dynamic if it declares none.
func (root *setup) typeOf(variable string) cty.Type {
	if v := root.readings[0].Variables[variable]; v != nil && v.Type != nil {
		if declared, _, mistakes := typeexpr.TypeConstraintWithDefaults(v.Type); !mistakes.HasErrors() {
			return declared
		}
	}
	return cty.DynamicPseudoType
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
