package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/run"
)

// Test runs the folder's test files, with Terraform or OpenTofu 1.6 or later. It is
// journaled, and if the host dies the engine still removes what the tests created.
type Test struct {
	Host Host
	Args arguments.Test
}

// Run fills the result's Tests. If any does not pass, the error is a *diags.TestFailedError.
func (c Test) Run(ctx context.Context) (*Result, error) {
	return public(run.Test(ctx, c.Host.resolve(), c.Args))
}
