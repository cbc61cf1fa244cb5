// Package engine finds, starts, follows and stops Terraform and OpenTofu. It is
// the only package that knows how they, and their versions, differ.
package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/hashicorp/go-version"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
)

// The engines' names, which are those of their binaries.
const (
	Terraform = "terraform"
	OpenTofu  = "tofu"
)

// Engine is one engine binary.
type Engine struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// UI is the version of its JSON stream.
	UI   string `json:"ui"`
	Path string `json:"path"`
}

// Title gives an engine's name as its makers write it.
func Title(name string) string {
	if name == OpenTofu {
		return "OpenTofu"
	}
	return "Terraform"
}

func (e *Engine) String() string { return Title(e.Name) + " " + e.Version }

// IsOpenTofu reports whether the engine is OpenTofu.
func (e *Engine) IsOpenTofu() bool { return e.Name == OpenTofu }

// since reports whether the engine is at least the version given for its kind.
// An empty version means never.
func (e *Engine) since(terraform, openTofu string) bool {
	first := terraform
	if e.IsOpenTofu() {
		first = openTofu
	}
	return first != "" && e.Meets([]string{">= " + first})
}

// Meets reports whether the version, less any prerelease part, meets all the
// constraints. One that does not parse is left for the engine to report.
func (e *Engine) Meets(constraints []string) bool {
	v, err := version.NewVersion(e.Version)
	return err == nil && parseConstraints(constraints).Check(v.Core())
}

func parseConstraints(texts []string) (all version.Constraints) {
	for _, text := range texts {
		parsed, _ := version.NewConstraint(text)
		all = append(all, parsed...)
	}
	return all
}

// TakesVariables reports whether the subcommand accepts -var-file. For "apply"
// that means beside a saved plan.
func (e *Engine) TakesVariables(subcommand string) bool {
	switch subcommand {
	case "plan":
		return true
	case "apply":
		return e.since("1.10", "1.8")
	case "force-unlock":
		return e.since("", "1.9")
	case "init", "validate":
		return e.since("1.15", "1.8")
	}
	return e.since("", "1.8")
}

// ComparesAmbientVariables reports whether applying a saved plan fails when a
// TF_VAR_ or an automatically loaded file differs from the plan's value.
func (e *Engine) ComparesAmbientVariables() bool { return e.since("", "1.11") }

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

// HasFlag reports whether the flag can be used with this engine.
func (e *Engine) HasFlag(f arguments.Flag) bool {
	return cmp.Or(f.Terraform, f.OpenTofu) == "" || e.since(f.Terraform, f.OpenTofu)
}

// Args gives the flags that any of the subcommands receives, each once.
func Args(flags []arguments.Flag, subcommands ...string) (args []string) {
	for _, f := range flags {
		if slices.ContainsFunc(subcommands, func(s string) bool { return slices.Contains(f.Steps, s) }) {
			args = append(args, f.Given()...)
		}
	}
	return args
}
