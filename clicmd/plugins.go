package clicmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

// chooseBroker gives the host its broker, or takes it away.
func (inv *invocation) chooseBroker() (problems diags.Diagnostics) {
	switch setting := inv.env().Get("TFRUN_BROKER"); strings.ToLower(setting) {
	case "off":
		inv.Host.Broker = nil
	case "", "on":
		if inv.Host.Broker == nil {
			inv.Host.Broker = &plugin.Broker{}
		}
	default:
		problems.Fail(&diags.InvalidArgumentsError{}, "Cannot read TFRUN_BROKER", fmt.Sprintf(`It is %q, and must be "on" or "off".`, setting))
	}
	return problems
}

// openPlugins starts the view plugins of inv.options, and gives the host its broker.
func openPlugins(inv *invocation) (plugins []views.View, problems diags.Diagnostics) {
	problems = inv.chooseBroker()
	for _, path := range inv.options.Plugins {
		view, err := plugin.OpenView(plugin.ViewOptions{Path: files.Resolve(inv.Host.Dir, path), Dir: inv.Host.Dir, Env: grantedEnv(inv)})
		if err != nil {
			problems.Fail(&diags.InvalidArgumentsError{}, "Cannot use -view", fmt.Sprintf("It takes the path of a program, and tfrun %s.", err))
			continue
		}
		plugins = append(plugins, forOthers(inv, supervise(inv, view)))
	}
	return plugins, problems
}

// grantedEnv gives the variables that are meant for view plugins, and those that TFRUN_VIEW_ENV names.
func grantedEnv(inv *invocation) []string {
	named := strings.FieldsFunc(inv.env().Get("TFRUN_VIEW_ENV"), func(r rune) bool { return r == ',' || r == ' ' })
	return inv.env().Without(func(name string) bool {
		return !strings.HasPrefix(name, "TFRUN_VIEW_") && !slices.Contains(named, name)
	})
}

// supervise warns of a plugin's failures when the command ends. A run could not:
// a plugin does most of its work on the last event, after which nothing is shown.
func supervise(inv *invocation, view *plugin.View) views.View {
	var mu sync.Mutex
	var failure error
	inv.closers = append(inv.closers, func() {
		err := view.Close()
		mu.Lock()
		defer mu.Unlock()
		failure = errors.Join(failure, err)
		if failure != nil {
			fmt.Fprintf(inv.Stderr, "\nWarning: A view plugin failed\n\nThe run was not affected. The cause: %s.\n", safetext.Terminal(failure.Error()))
		}
	})
	return views.Func(func(ctx context.Context, event views.Event) error {
		if err := view.Render(ctx, event); err != nil {
			mu.Lock()
			defer mu.Unlock()
			failure = errors.Join(failure, err)
		}
		return nil
	})
}
