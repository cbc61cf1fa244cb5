// Package provider holds, in its subpackages, the ways in which tfrun stands
// between the engine and its providers. This package has what a run asks of them.
package provider

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/storelink"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// Source serves running providers to the engine, in place of those that it would start itself.
type Source interface {
	// Serve is called before each start of the engine, from any goroutine. The session is nil when
	// there is nothing to serve. An [*UnsureError] makes the step run the plain way, and any other error fails the run.
	Serve(ctx context.Context, request Request) (Session, error)
}

// Request describes one start of the engine.
type Request struct {
	Step engine.Step
	// Args is the command line, and Use what it does with the providers.
	Args []string
	Use  engine.Use
	// Project is the folder, whose paths are absolute.
	Project *project.Snapshot
	// Plan is the plan that the step writes or reads, or nil.
	Plan *planfile.Lazy
	// Env is what a provider would inherit from the engine.
	Env environ.Env
	// Remote says that the step may run on a remote service.
	Remote bool
	// StateFile is set when state is a local file. ReadState gets it otherwise.
	StateFile string
	ReadState func(context.Context) ([]byte, error)
	// Taken lists providers that something else serves.
	Taken []string
	// Wrapper, Terminal and Site are the engine's. Env has what the wrapper sets.
	Site     engine.Site
	Wrapper  *engine.Wrapper
	Terminal bool

	// Init holds the options of an init whose modules and providers the broker may install.
	Init *arguments.Init
	// Scratch has the engine, and the run's private folder.
	Scratch engine.Scratch
	// Tell, if set, gives the view a line.
	Tell func(format string, args ...any)
	// Intercept, if set, sees the calls that the broker would pass on to a provider.
	Intercept Intercept
	// Replay says that Intercept answers an apply, and that no call that changes anything may reach a provider.
	Replay bool
	// Log, if set, is where an apply's operations are to be logged.
	Log *Log
	// ProcessDir is the private folder that the engine of a step will have.
	ProcessDir string
	// HandOver says that the engine is to replace this process, so the session is never closed.
	HandOver bool
	// NoChanges says that the plan of an apply is empty.
	NoChanges bool
	// AtEnd runs a function when the run has ended. It is set for a plan, whose session may leave work to it.
	AtEnd func(func())
}

// Runs reports whether the command line is that subcommand's.
func (r Request) Runs(subcommand string) bool {
	return string(r.Step) == subcommand || len(r.Args) > 0 && r.Args[0] == subcommand
}

// Log is the place of a log that package oplog has begun.
type Log struct {
	// Stream is the file to which the engine will print.
	Path, Stream string
	// Key is nil for a log in the clear.
	Key []byte
	// Stored is nil unless the log is kept in the host's store too.
	Stored *storelink.Log
}

// Session is what a source serves to one start of the engine.
type Session interface {
	Endpoints() []engine.Endpoint
	// Close is called when the engine has ended. A doubt is a reason why the step's result may differ
	// from a plain run's. The run then repeats a step that changed nothing, and warns after an apply.
	Close(ctx context.Context, succeeded bool, problems diags.Diagnostics) (doubt string)
}

// UnsureError says why a step must run without the broker.
type UnsureError struct{ Reason error }

func (e *UnsureError) Error() string { return e.Reason.Error() }

// Intercept answers a call, by itself or with what forward gets from the provider. It is called from many goroutines.
type Intercept func(call Call, forward func() ([]byte, error)) (response []byte, err error)

// Call is a request from the engine to a provider, in the protocol's encoding. It may hold secrets.
type Call struct {
	// Provider is the full address, and Name the method's, such as "ReadResource".
	Provider, Name string
	// Configuration is the request that configured this instance of the provider, if one has.
	Request, Configuration []byte
	// Pure says that the answer depends on nothing but those two.
	Pure bool
	// Abandoned is closed if the engine stops waiting for the answer.
	Abandoned <-chan struct{}
	// SchemaVersion gives the version of a resource type's schema.
	SchemaVersion func(resourceType string) uint64
}
