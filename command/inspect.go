package command

import (
	"cmp"
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
	"github.com/tfrun-sdk/tfrun/modules"
)

// Inspect describes a configuration without running it. It needs no init and no engine.
type Inspect struct {
	Host Host
}

// Run covers the modules that are local or installed. With an error it still returns what it could read.
func (c Inspect) Run(ctx context.Context) (*modules.Tree, error) {
	tree, err := run.Inspect(ctx, c.Host.resolve())
	return cmp.Or(tree, &modules.Tree{}), err
}

// CheckVariables has the engine judge values by their variables' types and validation
// rules. It needs no init, and reaches no backend or provider.
type CheckVariables struct {
	Host Host
	Vars arguments.Vars
}

// Run returns a *diags.InvalidVariableError for the values that are wrong, and a *diags.MissingVariableError
// for those that are missing. It warns of the rules that only a plan can check.
func (c CheckVariables) Run(ctx context.Context) (*Result, error) {
	return public(run.CheckVariables(ctx, c.Host.resolve(), c.Vars))
}
