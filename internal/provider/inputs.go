// Package provider holds, in its subpackages, the ways in which tfrun stands
// between the engine and its providers. This package has what a run hands them.
package provider

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/provider/refresh"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Inputs is what a run has read, so that the broker need not read it again.
type Inputs struct {
	Project *project.Snapshot
	// Plan is the plan that the step writes or reads, or nil.
	Plan *planfile.Lazy
	// Wrapper and Terminal are the engine's.
	Wrapper  *engine.Wrapper
	Terminal bool
	Details
}

// Details is what is particular to one kind of step.
type Details struct {
	// Init is set for an init whose providers the broker may install.
	Init *Init
	// Refresh is set for a plan whose reads the broker is to keep to a minimum.
	Refresh *refresh.Minimal
	// ProcessDir is the private folder that the engine of an apply will have.
	ProcessDir string
	// NoChanges says that the plan of an apply is empty.
	NoChanges bool
}

// Init is a run's offer to the broker to take part in init.
type Init struct {
	Options arguments.Init
	// Understood is set by a broker that has seen the offer.
	Understood bool
}

type inputsKey struct{}

// WithInputs carries the inputs past the public API, which has no place for internal types.
func WithInputs(ctx context.Context, inputs Inputs) context.Context {
	return context.WithValue(ctx, inputsKey{}, inputs)
}

// InputsFor returns the inputs of a step in the folder: those that ctx carries, if
// they are of that folder, and otherwise newly read ones.
func InputsFor(ctx context.Context, folder project.Folder, openTofu bool, planFile string) Inputs {
	inputs, _ := ctx.Value(inputsKey{}).(Inputs)
	if inputs.Project == nil || inputs.Project.Dir != folder.Dir || inputs.Project.DataDir() != folder.DataDir() {
		inputs.Project = project.Open(folder).Snapshot(openTofu)
	}
	if planFile == "" {
		inputs.Plan = nil
	} else if inputs.Plan == nil || inputs.Plan.Path != planFile {
		inputs.Plan = planfile.Open(files.Resolve(folder.Dir, planFile))
	}
	return inputs
}
