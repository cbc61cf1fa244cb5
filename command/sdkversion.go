package command

import "github.com/tfrun-sdk/tfrun/internal/sys/buildinfo"

// SDKVersion is the version of tfrun that is built into the program, or "(devel)".
// For the engine's version, see [Version].
func SDKVersion() string { return buildinfo.Version() }
