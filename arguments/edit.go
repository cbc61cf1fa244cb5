package arguments

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// Edit holds the options of the commands that change a state without a plan, such as a move or an import.
type Edit struct {
	// Vars matter to an import, and to an engine that evaluates variables in its backend or its module sources.
	Vars    Vars
	Backend Backend
	// State is passed on as it is, so a command refuses what the engine's own does.
	State               State
	IgnoreRemoteVersion bool
	// RunID is as in [Apply].
	RunID string
}

// Flags declares the command's flags.
func (e *Edit) Flags() []Flag {
	own := append(e.State.Flags(),
		Flag{Name: "ignore-remote-version", Value: flagvalue.Bool(&e.IgnoreRemoteVersion), Help: "Accept a remote workspace that has another engine version."})
	for i := range own {
		own[i].Steps = []string{"edit"}
	}
	return slices.Concat(own, []Flag{runIDFlag(&e.RunID)}, e.Vars.Flags(), e.Backend.Flags())
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (e Edit) Validate() diags.Diagnostics {
	return slices.Concat(e.Vars.validate(), e.State.validate(), e.Backend.validate(), validateRunID(e.RunID))
}
