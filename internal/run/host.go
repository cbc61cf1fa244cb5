// Package run carries out the commands of package command. Each is a function
// that goes through stages, and each stage takes what it needs and returns a
// value and an error. Start with apply.go, which reads from top to bottom.
//
// A stage sends warnings to the recorder as it meets them. It returns errors,
// which the one end of a run, in session.go, reports.
package run

import (
	"context"
	"io"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// Host is command.Host with its defaults filled in, and its paths absolute.
type Host struct {
	project.Folder
	// RunsDir is empty unless the host chose one.
	Cwd, RunsDir     string
	RequireWorkspace bool
	Secrets          []plans.Value

	Vars                                  arguments.Vars
	IgnoreManifest, GuardDefaultWorkspace bool
	// OtherStates may be nil.
	OtherStates func(context.Context) []*state.State

	Engine       string
	Download     *engine.Download
	InitDefaults InitDefaults

	View        views.View
	ViewTimeout time.Duration
	// EngineLog and AskVariable may be nil.
	EngineLog   io.Writer
	AskVariable func(context.Context, *config.Variable) (string, error)

	NoRemoteApproval bool
	Terminal         bool

	Grace time.Duration
	Force <-chan struct{}
	// Hold may be nil.
	Hold func(context.Context) (release func(), err error)
	// Retry is an apply's.
	Retry Retry

	// Broker and Providers may be nil.
	Broker, Providers ProviderSource
}

// journals returns where the folder's journals are. With create it makes that place.
func (h Host) journals(create bool) (journal.Store, error) {
	if h.RunsDir != "" {
		return journal.Store{Dir: h.RunsDir}, nil
	}
	home, err := journal.FindHome(h.Dir, h.Env, create)
	return journal.Store{Dir: home.Runs(h.DataDir()), Earlier: filepath.Join(h.DataDir(), "tfrun", "runs")}, err
}

// InitDefaults is command.InitDefaults.
type InitDefaults struct {
	BackendConfig    arguments.BackendConfig
	Reconfigure      bool
	PluginDirs       []string
	ReadOnlyLockFile bool
}

// The operations that keep a journal, as a result names them.
const (
	initOperation    = "init"
	planOperation    = "plan"
	applyOperation   = "apply"
	destroyOperation = "destroy"
)
