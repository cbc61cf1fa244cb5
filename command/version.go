package command

import (
	"context"

	"github.com/tfrun-sdk/tfrun/internal/run"
)

// Engine is an engine binary.
type Engine struct {
	// Name is "terraform" or "tofu".
	Name    string `json:"name"`
	Version string `json:"version"`
	Path    string `json:"path"`
}

// Version finds the engine that the host's runs would use.
type Version struct {
	Host Host
}

// Run returns the engine, after downloading it if the host permits that. It uses no view.
func (c Version) Run(ctx context.Context) (Engine, error) {
	found, err := run.FindEngine(ctx, c.Host.resolve())
	if err != nil {
		return Engine{}, err
	}
	return Engine{Name: found.Name, Version: found.Version, Path: found.Path}, nil
}
