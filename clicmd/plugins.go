package clicmd

import (
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/views"
)

// openPlugins starts the view plugins of inv.options, and gives the host its broker.
func (inv *invocation) openPlugins() (plugins []views.View, problems diags.Diagnostics) {
	if len(inv.options.Plugins) > 0 {
		problems.Fail(&diags.InvalidArgumentsError{}, "Cannot use -view", "This build has no view plugins.")
	}
	return nil, problems
}
