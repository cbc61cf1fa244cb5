package fleet

import (
	"context"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/tfrun-sdk/tfrun/views"
)

// heartbeat is a view that keeps an activity's progress, and sends it as heartbeats.
type heartbeat struct {
	mu       sync.Mutex
	progress Progress
	openTofu bool
}

// startHeartbeat beats until stop is called. It goes on after a cancel, since the
// engine may need long to stop.
func startHeartbeat(ctx context.Context) (h *heartbeat, stop func()) {
	h = &heartbeat{}
	ctx, stop = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		// Temporal's SDK throttles these before they reach the server.
		ticker := time.NewTicker(250 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				progress, _ := h.read()
				activity.RecordHeartbeat(context.WithoutCancel(ctx), progress)
			}
		}
	}()
	return h, stop
}

func (h *heartbeat) read() (progress Progress, openTofu bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.progress, h.openTofu
}

// Render implements views.View.
func (h *heartbeat) Render(_ context.Context, event views.Event) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch e := event.(type) {
	case views.Version:
		h.openTofu = e.Engine == "tofu"
	case views.StepStarted:
		h.progress = Progress{Step: e.Step}
	case views.Progress:
		switch {
		case e.Phase != views.PhaseApply && e.Phase != views.PhaseRefresh:
		case e.Stage == views.StageStart:
			h.progress.Started++
		case e.Stage == views.StageComplete || e.Stage == views.StageErrored:
			h.progress.Ended++
		}
	}
	return nil
}

// cancelRequested tells a workflow's cancel from the other ends of an activity's
// context: a worker that stops, a server that cannot be reached, a timeout.
func cancelRequested(ctx context.Context) bool {
	return temporal.IsCanceledError(context.Cause(ctx))
}
