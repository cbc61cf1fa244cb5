//go:build unix

package clicmd

import (
	"syscall"
)

// becomeEngine replaces the process, so that signals and the exit status are the engine's own.
func becomeEngine(_ Config, path string, args, env []string) (int, error) {
	return 1, syscall.Exec(path, append([]string{path}, args...), env)
}
