package command

import (
	"github.com/tfrun-sdk/tfrun/internal/provider"
)

// ProviderSource serves running providers to the engine, in place of those that
// it would start itself. Package plugin has the implementations.
type ProviderSource = provider.Source
