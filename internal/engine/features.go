package engine

import (
	"fmt"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
)

// Feature is something that only some engines or versions do.
type Feature int

// The features.
const (
	// Supported is every version that tfrun runs.
	Supported Feature = iota
	// The engine takes -var-file in these places. Every version takes it in a plan.
	VariablesBesidePlan
	VariablesInOutput
	VariablesInUnlock
	// EarlyVariables means that a variable can decide a module's source, so init,
	// validate, show and the state commands take -var-file.
	EarlyVariables
	// EvaluatesBackendFiles means that the strings of a JSON backend file are templates.
	EvaluatesBackendFiles
	// ComparesAmbientVariables means that applying a saved plan fails when a TF_VAR_
	// or an automatically loaded file differs from the plan's value.
	ComparesAmbientVariables
	// The engine has these subcommands.
	TestCommand
	QueryCommand
	// EncryptsState means that a local state file may be unreadable but to the engine.
	EncryptsState
	// MinimalRefresh means that the engine has -minimal-refresh itself.
	MinimalRefresh
	// LanguageBlock means that constraints are in that block and in .tofu files, and
	// that required_version in a .tf file is taken to be Terraform's.
	LanguageBlock
	// ReadsRemotePlans means that show can read the plan of a cloud block's run.
	ReadsRemotePlans
	// SubdirBeforeQuery means that init records a module's folder before the query of its source, and not after it.
	SubdirBeforeQuery
	// UnchartedFlags is every version later than those that the flags' declarations
	// were held to. Such an engine says for itself which flags it has.
	UnchartedFlags
)

const oldestTerraform = "1.3"

// firstVersion is the first version of each engine that has something. Empty means none.
type firstVersion struct{ terraform, openTofu string }

// features is the one table of what each engine and version can do. A flag that
// users can give has its versions in its declaration in package arguments.
var features = map[Feature]firstVersion{
	Supported:                {terraform: oldestTerraform, openTofu: "0"},
	VariablesBesidePlan:      {terraform: "1.10", openTofu: "1.11"},
	VariablesInOutput:        {openTofu: "1.8"},
	VariablesInUnlock:        {openTofu: "1.9"},
	EarlyVariables:           {terraform: "1.15", openTofu: "1.8"},
	EvaluatesBackendFiles:    {openTofu: "1.8"},
	ComparesAmbientVariables: {openTofu: "1.11"},
	MinimalRefresh:           {terraform: "1.17"},
	TestCommand:              {terraform: "1.6", openTofu: "1.6"},
	QueryCommand:             {terraform: "1.14"},
	EncryptsState:            {openTofu: "1.7"},
	UnchartedFlags:           {terraform: "1.17", openTofu: "1.13"},
	ReadsRemotePlans:         {terraform: "1.6", openTofu: "0"},
	SubdirBeforeQuery:        {terraform: "1.4", openTofu: "0"},
	LanguageBlock:            {openTofu: "1.12"},
}

// Has reports whether the engine has the feature.
func (e *Engine) Has(f Feature) bool { return e.since(features[f]) }

// Constraint gives the versions that have the feature, for an engine of which some do.
func Constraint(f Feature, name string) string { return ">= " + features[f].of(name) }

func (first firstVersion) of(name string) string {
	if name == OpenTofu {
		return first.openTofu
	}
	return first.terraform
}

func (e *Engine) since(first firstVersion) bool {
	own := first.of(e.Name)
	return own != "" && e.Meets([]string{">= " + own})
}

// HasFlag reports whether the flag can be used with this engine.
func (e *Engine) HasFlag(f arguments.Flag) bool {
	everywhere := f.Terraform == "" && f.OpenTofu == ""
	return everywhere || e.Has(UnchartedFlags) || e.since(firstVersion{f.Terraform, f.OpenTofu})
}

// CheckFlags refuses each flag that is given and that the engine lacks.
func (e *Engine) CheckFlags(flags []arguments.Flag) (problems diags.Diagnostics) {
	for _, f := range flags {
		if f.Given() == nil || e.HasFlag(f) {
			continue
		}
		needs := Title(Terraform) + " " + f.Terraform
		if f.Terraform == "" || e.IsOpenTofu() && f.OpenTofu != "" {
			needs = Title(OpenTofu) + " " + f.OpenTofu
		}
		problems.Fail(&diags.InvalidArgumentsError{}, fmt.Sprintf("%s has no flag -%s", e, f.Name),
			fmt.Sprintf("It needs %s or later. Leave it out, or choose that engine with -engine.", needs))
	}
	return problems
}
