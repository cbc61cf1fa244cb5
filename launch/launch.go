// Package launch lets a host decide how the processes of a run are started. A [Hook] goes
// in command.Host.Launch, and [Bubblewrap] is a ready one that keeps tenants apart.
package launch

import "errors"

// Role is the part that a process plays in a run.
type Role string

// The roles.
const (
	// Engine is Terraform or OpenTofu. It starts the provisioners, and any provider that the broker does not serve.
	Engine Role = "engine"
	// Provider is one that the broker serves.
	Provider Role = "provider"
	// Helper is the host's own program, which looks after an apply. It runs none of the configuration's
	// code, and needs all that the host can reach. The providers that it starts have been through the hook.
	Helper Role = "helper"
)

// Process is a process that is about to be started.
type Process struct {
	Role Role
	// Path is the program, and Args does not repeat it.
	Path string
	Args []string
	Dir  string
	// Env is the whole environment, as NAME=VALUE. It may hold secrets.
	Env []string
	// Reads and Writes list the files and folders of the run that the process needs, at these same paths. Some may not exist.
	Reads, Writes []string
	// OwnPIDs is for the hook to set, if the process will be in a PID namespace of its own.
	OwnPIDs bool
}

// Hook returns the process to start in place of the one given. It is called from many goroutines, and
// an error refuses the run. One answer may serve for several starts of a provider.
//
// A program that the hook puts in front must pass on its standard streams, its exit status and
// its environment, to which tfrun adds a provider's handshake. It must not end before the process does.
type Hook func(Process) (Process, error)

// ErrUnavailable is the cause when a run is refused because it cannot be confined.
var ErrUnavailable = errors.New("confinement is not available")
