package fleet

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/tfrun-sdk/tfrun/views"
)

// pulse is a view that keeps an activity's progress, and sends it as heartbeats.
type pulse struct {
	mu       sync.Mutex
	progress Progress
	openTofu bool
}

// startPulse beats until stop is called. It goes on after a cancel, since the
// engine may need long to stop.
func startPulse(ctx context.Context) (p *pulse, stop func()) {
	p = &pulse{}
	ctx, stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		// The SDK thins these out.
		ticker := time.NewTicker(250 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				progress, _ := p.read()
				activity.RecordHeartbeat(context.WithoutCancel(ctx), progress)
			}
		}
	}()
	return p, stop
}

func (p *pulse) read() (progress Progress, openTofu bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.progress, p.openTofu
}

// Render implements views.View.
func (p *pulse) Render(_ context.Context, event views.Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case views.Version:
		p.openTofu = e.Engine == "tofu"
	case views.StepStarted:
		p.progress = Progress{Step: e.Step}
	case views.Progress:
		switch {
		case e.Phase != views.PhaseApply && e.Phase != views.PhaseRefresh:
		case e.Stage == views.StageStart:
			p.progress.Started++
		case e.Stage == views.StageComplete || e.Stage == views.StageErrored:
			p.progress.Ended++
		}
	}
	return nil
}

// cancelRequested tells a workflow's cancel from the other ends of an activity's
// context: a worker that stops, a server that cannot be reached, a timeout.
func cancelRequested(ctx context.Context) bool {
	return temporal.IsCanceledError(context.Cause(ctx))
}
