// Package run carries out the commands of package command. It begins and ends a run, in
// session.go, and puts the stages of its subpackages together. Start with apply.go.
package run

import (
	"context"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/stored"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/store"
	"github.com/tfrun-sdk/tfrun/views"
)

// Host is command.Host with its defaults filled in, and its paths absolute.
type Host struct {
	prepare.Options
	Secrets                                                 []plans.Value
	GuardDefaultWorkspace, NoRemoteApproval, NoPlanDocument bool

	View        views.View
	ViewTimeout time.Duration

	Grace time.Duration
	Force <-chan struct{}

	// Helper is the program that serves as the broker's helper, or "".
	Helper string

	// The rest may be nil.
	Store *store.Space
	// stored is the way to Store, once a command has begun.
	stored            *stored.Runs
	OtherStates       func(context.Context) []*state.State
	InputCauses       map[string][]plans.Cause
	Hold              func(context.Context) (release func(), err error)
	Broker, Providers provider.Source
}
