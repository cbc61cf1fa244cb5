// Package engine holds all that is particular to Terraform and OpenTofu: how to
// find and start one, its command lines and environment, how to read its
// output and its errors, and what each version can do.
package engine

import (
	"strings"

	"github.com/hashicorp/go-version"
)

// The engines' names, which are those of their binaries.
const (
	Terraform = "terraform"
	OpenTofu  = "tofu"
)

// Engine is one engine binary. Its JSON form is part of the journal's format.
type Engine struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// UI is the version of its JSON stream.
	UI   string `json:"ui"`
	Path string `json:"path"`
	// Wrapper is nil if the program at Path is the engine itself.
	Wrapper *Wrapper `json:"-"`
	// Terminal keeps its processes in the host's own process group, where they can ask questions on the terminal.
	Terminal bool `json:"-"`
	Site     Site `json:"-"`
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

// AllowsProvider reports whether the engines are sure to accept a provider's
// version under a constraint. Their rules for providers are stricter than those
// for required_version.
func AllowsProvider(constraint, providerVersion string) bool {
	v, err := version.NewVersion(providerVersion)
	if err != nil {
		return false
	}
	for part := range strings.SplitSeq(constraint, ",") {
		part = strings.TrimSpace(part)
		if strings.HasPrefix(part, "~>") && !strings.Contains(part, ".") {
			part += ".0" // "~> 1" stays below 2
		}
		// A prerelease or a special build is chosen only by its exact name.
		special := v.Prerelease() != "" || v.Metadata() != ""
		if special && strings.TrimLeft(part, "= ") != providerVersion {
			return false
		}
		parsed, err := version.NewConstraint(part)
		if err != nil || !parsed.Check(v) {
			return false
		}
	}
	return true
}
