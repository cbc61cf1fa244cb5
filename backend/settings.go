package backend

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Settings holds a backend's settings by name, credentials included.
type Settings map[string]any

// Format prints no values.
func (s Settings) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "(%d settings)", len(s)) }

// Beyond returns the settings that a backend block, given as a JSON object, does not have.
func (s Settings) Beyond(block []byte) Settings {
	own := parseSettings(block)
	return s.where(func(name string) bool { return own[name] == nil && s[name] != nil })
}

// parseSettings reads a JSON object. Anything else has no settings.
func parseSettings(object []byte) Settings {
	var s Settings
	_ = jsontree.Decode(object, &s)
	return s
}

// merge lets the later settings win, as init does.
func merge(layers ...Settings) Settings {
	merged := Settings{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	return merged
}

// where returns the settings for which keep holds.
func (s Settings) where(keep func(name string) bool) Settings {
	kept := merge(s)
	maps.DeleteFunc(kept, func(name string, _ any) bool { return !keep(name) })
	return kept
}

// changedFrom returns the settings whose value is not the one in before.
func (s Settings) changedFrom(before Settings) Settings {
	return s.where(func(name string) bool { return !inputs.SameSetting(s[name], before[name]) })
}

// known leaves out the settings that only the engine can work out.
func (s Settings) known() Settings {
	return s.where(func(name string) bool { return !slices.Contains(jsontree.Leaves(s[name]), Unknown) })
}

// namesPlace reports whether any of the settings has a say in where a state is.
func (s Settings) namesPlace(kind string) bool {
	return len(s.where(func(name string) bool { return engine.IsPlaceSetting(kind, name) })) > 0
}

// Access returns the settings that can change while a state stays the same:
// the credentials, and the spelling of its place, which may hold one.
func (s Settings) Access(kind string) Settings {
	return s.where(func(name string) bool { return engine.IsAccessSetting(name) || engine.IsPlaceSetting(kind, name) })
}
