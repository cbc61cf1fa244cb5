// Package buildinfo knows which version of tfrun is running.
package buildinfo

import "runtime/debug"

const module = "github.com/tfrun-sdk/tfrun"

// release is set by the linker in a release archive.
var release string

// Version is tfrun's version, whether it is the program or a dependency of it.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
