package clicmd

import (
	"context"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// manifestUse is what a command takes from the manifest of its root.
type manifestUse int

const (
	// takesNothing is also for the commands that read manifests by themselves.
	takesNothing manifestUse = iota
	// takesPlaceIfKnown is for a command that is of use without a variant.
	takesPlaceIfKnown
	// takesPlace is the state's place, and the values that are at hand.
	takesPlace
	takesValues
)

// manifestUseOf is for a command line of the engine's own.
func manifestUseOf(args []string) manifestUse {
	switch needs := engine.NeedsOf(args); {
	case needs == engine.NeedsNothing:
		return takesNothing
	case needs == engine.NeedsInstalls || args[0] == "workspace" || args[0] == "providers" || args[0] == "graph":
		return takesPlaceIfKnown
	case engine.VariablesOf(args) == engine.Supported:
		return takesValues
	}
	return takesPlace
}

// followManifest gives the host the settings that `tfrun all` would run its root with.
func (inv *invocation) followManifest(ctx context.Context, use manifestUse, args []string) error {
	if use == takesNothing {
		return nil
	}
	// A saved plan knows its own state, and has its values.
	takesFile := slices.Contains([]string{"apply", "show"}, inv.name) && len(args) > 0 && !strings.HasPrefix(args[len(args)-1], "-")
	if takesFile && files.Exists(files.Resolve(inv.Host.Dir, args[len(args)-1])) && (len(args) == 1 || !strings.HasSuffix(args[len(args)-2], "-var-file")) {
		use = takesPlaceIfKnown
	}
	host, err := all.Single{Host: inv.Host, Variant: inv.Variant, Vars: variablesIn(args), NoValues: use != takesValues}.Resolve(ctx)
	inv.Host = host
	if use == takesPlaceIfKnown && inv.Variant == "" {
		return nil
	}
	return err
}
