package run

import (
	"context"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// whenForced returns a channel that is closed when the host forces the stop, by
// its Force or by the end of its Grace after ctx, or when ask reports true. It
// calls ask now and then until the run ends.
func (s *session) whenForced(ctx context.Context, ask func() bool) <-chan struct{} {
	forced := make(chan struct{})
	ended := make(chan struct{})
	s.atEnd(func() { close(ended) })
	force, grace := s.host.Force, s.host.Grace
	go func() {
		defer close(forced)
		ticker := time.NewTicker(2 * journal.PollInterval)
		defer ticker.Stop()
		cancelled := ctx.Done()
		var graceEnds <-chan time.Time
		for {
			select {
			case <-cancelled:
				cancelled = nil
				if grace > 0 {
					graceEnds = time.After(grace)
				}
			case <-ticker.C:
				if ask() {
					return
				}
			case <-graceEnds:
				return
			case <-force:
				return
			case <-ended:
				return
			}
		}
	}()
	return forced
}

// watchForStop returns a context that also ends when the stop is forced, or an
// attached host asks for one. It sets s.steps.Force.
func (s *session) watchForStop(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	dir := s.steps.Journal.Path("")
	asked := func(request string) bool { return files.Exists(filepath.Join(dir, request)) }
	forced := s.whenForced(ctx, func() bool {
		if asked(journal.CancelRequest) {
			cancel()
		}
		return asked(journal.ForceRequest)
	})
	go func() {
		<-forced
		cancel()
	}()
	s.steps.Force = forced
	return ctx
}
