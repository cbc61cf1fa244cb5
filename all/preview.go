package all

import (
	"context"
	"fmt"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/scratch"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/roots"
)

// Preview is one root's share of a [Plan], for a host that orders the roots itself, as the fleet does.
type Preview struct {
	// Host is the root's own, as for command.Plan. Its View gets the events of a command over one root.
	Host command.Host
	// Root gives the inputs, the remote states and the backend's settings. Vars gives all other values.
	Root roots.Root
	Vars arguments.Vars
	// Lenders has, by name, each root that Root has an input from or reads the state of.
	Lenders map[string]Lender
}

// Lender is a root whose outputs another one takes.
type Lender struct {
	Root roots.Root
	// Forecast is what the root's own Preview returned. If it had none, Stored has its state's outputs.
	Forecast Forecast
	Stored   plans.Outputs
}

// Forecast holds a root's planned outputs, secrets included. It may be kept, or sent to another machine.
type Forecast []byte

// Format prints no values.
func (f Forecast) Format(state fmt.State, _ rune) { fmt.Fprintf(state, "(%d bytes)", len(f)) }

// forecast is the JSON in a Forecast.
type forecast struct {
	Version int      `json:"version"`
	Outputs *outputs `json:"outputs"`
}

const forecastVersion = 1

// Run plans. The result has one root.
func (c Preview) Run(ctx context.Context) (*Result, Forecast, error) {
	s := newSession(ctx, "plan", c.Host, Options{}, nil)
	u := newUnit(&setup{Root: c.Root, host: s.host, readings: readRootModule(s.host.Dir), vars: c.Vars}, s.events)
	u.host.View = nil
	u.host.IgnoreManifest = true
	u.overridden = map[string]bool{}
	for _, v := range c.Vars {
		u.overridden[v.Name] = true
	}
	u.learnSecrets()
	s.units = []*unit{u}
	result, err := s.finish(ctx, preview(ctx, s, u, c.Lenders))
	if err != nil || u.lends == nil {
		return result, nil, err
	}
	return result, jsontree.Marshal(forecast{forecastVersion, u.lends}), nil
}

func preview(ctx context.Context, s *session, u *unit, lenders map[string]Lender) (err error) {
	if err := workflow.CheckHost(s.host.Launch, s.host.Store); err != nil {
		return err
	}
	for _, name := range u.Lenders() {
		s.byName[name], err = lenders[name].unit(name)
		if err != nil {
			return err
		}
	}
	s.scratch, err = scratch.NewGuarded()
	if err != nil {
		return err
	}
	l, err := borrow(ctx, s.lenders(), u.setup, true)
	if err != nil {
		return err
	}
	planRoot(ctx, s, u, l, "")
	return nil
}

func (l Lender) unit(name string) (*unit, error) {
	u := newUnit(&setup{Root: l.Root}, nil)
	u.Name = name
	// Its folder may be on another machine, so an output that its state lacks counts as unknown.
	_, _ = u.unplanned.get(func() (*outputs, error) { return nil, errNoOutput })
	if len(l.Forecast) == 0 {
		var err error
		u.lends, err = finalOutputs(u.setup, l.Stored)
		return u, err
	}
	var read forecast
	if jsontree.Decode(l.Forecast, &read) != nil || read.Version != forecastVersion || read.Outputs == nil {
		return nil, report.InvalidArguments("Cannot read a forecast", "That of %s is damaged, or from a later release.", name)
	}
	u.lends = read.Outputs
	return u, nil
}
