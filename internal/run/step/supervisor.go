package step

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
)

// Supervisor is the [Runner] of one run.
type Supervisor struct {
	record *report.Recorder
	// Journal is nil unless the run owns one.
	Journal *journal.Journal
	// Force is closed when the engine is to be stopped whatever it costs. Leave is
	// closed when a watcher wants to stop following an engine that goes on.
	Force, Leave <-chan struct{}

	providers providers
	last      Checkpoint
}

// NewSupervisor takes the host's sources of providers, which may be nil.
func NewSupervisor(record *report.Recorder, hosted, broker provider.Source) *Supervisor {
	return &Supervisor{record: record, providers: providers{hosted: hosted, broker: broker, tell: record.BrokerSkipped, log: record.Log}}
}

// TellProgress takes command.Host's Progress.
func (s *Supervisor) TellProgress(tell func(message string)) { s.providers.progress = tell }

// LeaveTo takes the function that runs others when the run has ended, the last first.
func (s *Supervisor) LeaveTo(atEnd func(func())) { s.providers.atEnd = atEnd }

// Last is the checkpoint of the latest step.
func (s *Supervisor) Last() Checkpoint { return s.last }

// WithoutBroker lets the engine start its own providers for the rest of the run.
func (s *Supervisor) WithoutBroker(step engine.Step, reason string) {
	s.providers.disable(step, reason)
}

// Aside implements [Runner].
func (s *Supervisor) Aside() Runner { return &Supervisor{providers: s.providers.silent()} }

// Step implements [Runner].
func (s *Supervisor) Step(ctx context.Context, folder Folder, request Request) (ended *Ended, err error) {
	kind := request.Command.Step
	err = s.repeat(ctx, folder, kind, func(folder Folder) (try, error) {
		var doubt string
		ended, doubt, err = s.stepOnce(ctx, folder, request)
		if err == nil && doubt != "" && request.Init != nil && ctx.Err() == nil && !ended.Killed() {
			request.Init = nil // the engine installs the providers after all
			ended, doubt, err = s.stepOnce(ctx, folder, request)
		}
		switch {
		case err != nil:
			return try{}, err
		case doubt != "" && kind == engine.Plan && ended.Succeeded():
			return try{doubt: doubt}, ctx.Err() // the broker may have changed it
		case ended.Killed() || ended.Changed || ended.Succeeded() || ended.Cancelled():
			return try{}, nil
		}
		return try{doubt: doubt, problems: ended.Problems}, nil
	})
	return ended, err
}

// Call implements [Runner].
func (s *Supervisor) Call(ctx context.Context, folder Folder, command engine.Command) (out engine.Output, err error) {
	err = s.repeat(ctx, folder, command.Step, func(folder Folder) (try, error) {
		served, err := s.providers.serve(ctx, folder, Request{Command: command}, "", nil)
		if err != nil {
			return try{}, err
		}
		startsNoProvider := served.brokered != nil || len(folder.Project.Locks) == 0
		if startsNoProvider && command.ShowsSmallPlan() {
			served.call.CollectSeldom()
		}
		out, err = folder.Engine.Run(ctx, served.call)
		problems := out.Complaints()
		succeeded := err == nil && out.Code == 0
		doubt := served.close(ctx, succeeded, problems)
		if succeeded && command.Step == engine.Other {
			doubt = "" // it may have written something, and so cannot be made twice
		}
		return try{doubt: doubt, problems: problems}, err
	})
	return out, err
}

// try is what may call for another start of the engine.
type try struct {
	// doubt is the reason that a source of providers gives not to trust it.
	doubt    string
	problems diags.Diagnostics
}

// contentionLimit bounds the retries of a step whose backend is briefly busy.
const contentionLimit = 15 * time.Second

// repeat starts the engine until a try has nothing that tfrun can cure.
func (s *Supervisor) repeat(ctx context.Context, folder Folder, kind engine.Step, start func(Folder) (try, error)) error {
	for began := time.Now(); ; {
		folder = folder.Current()
		last, err := start(folder)
		switch {
		case err != nil || ctx.Err() != nil:
			return err
		case last.doubt != "" && s.providers.broker != nil:
			s.providers.disable(kind, last.doubt)
		case folder.LateInit != nil && engine.NeedsInit(last.problems):
			s.record.Log("Initialising, because the engine asks for it.")
			folder.LateInit.after, err = folder.LateInit.Run(ctx)
			if err != nil {
				return err
			}
		case engine.Contended(last.problems) && time.Since(began) < contentionLimit:
			select {
			case <-ctx.Done():
			case <-time.After(rand.N(400 * time.Millisecond)):
			}
		default:
			return nil
		}
	}
}
