package command

import (
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/project/cliconfig"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
)

// Registry says where one run gets its modules and providers. Only the commands that fetch them are told.
type Registry struct {
	// Tokens holds each registry's token, by its host's name. They are masked in all that the run tells.
	Tokens map[string]string
	// Mirrors, unless nil, lists all the places that providers may come from.
	Mirrors []Mirror
}

// Mirror is a place that has providers.
type Mirror struct {
	// Location is the https URL of a network mirror, or a folder. Empty means each provider's own registry.
	Location string
	// Include and Exclude hold patterns such as "example.com/*/*". With no Include it is asked for every provider.
	Include, Exclude []string
}

// Format prints no token.
func (r Registry) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "(%d tokens, %d mirrors)", len(r.Tokens), len(r.Mirrors))
}

// MarshalJSON writes no token.
func (r Registry) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, `"%v"`, r), nil }

func (r Registry) resolve() prepare.Registry {
	resolved := prepare.Registry{Tokens: r.Tokens}
	for _, mirror := range r.Mirrors {
		method := cliconfig.Method{Kind: "direct", Include: mirror.Include, Exclude: mirror.Exclude}
		if strings.Contains(mirror.Location, "://") {
			method.Kind = "network_mirror"
			method.URL = strings.TrimSuffix(mirror.Location, "/") + "/"
		} else if mirror.Location != "" {
			method.Kind = "filesystem_mirror"
			method.Path = absolute(mirror.Location)
		}
		resolved.Mirrors = append(resolved.Mirrors, method)
	}
	return resolved
}
