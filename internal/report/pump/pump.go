// Package pump delivers events to a view from a goroutine of its own, so that
// nothing a view does can hold up a run.
package pump

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/views"
)

// Pump is the queue in front of one view. A nil Pump discards events.
type Pump struct {
	view  views.View
	ctx   context.Context
	close context.CancelFunc

	mu    sync.Mutex
	queue []views.Event
	// idle is non-nil while events are being delivered, and is closed after the last.
	idle chan struct{}
	// since is when the view last returned or was given an event after a pause.
	// excused counts the calls in which it is waiting for tfrun.
	since   time.Time
	excused int
	err     error
}

// New returns a pump for the view, or nil for no view. The view's context has
// the values of ctx, and ends only with Close: a cancelled run has events too.
func New(ctx context.Context, view views.View) *Pump {
	if view == nil {
		return nil
	}
	p := &Pump{view: views.Multi(view)} // which turns a panic into an error
	p.ctx, p.close = context.WithCancel(context.WithoutCancel(ctx))
	return p
}

// Send queues an event and returns at once.
func (p *Pump) Send(event views.Event) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue = append(p.queue, event)
	if p.idle == nil {
		p.idle = make(chan struct{})
		p.since = time.Now()
		go p.deliver()
	}
}

func (p *Pump) deliver() {
	var err error
	for {
		p.mu.Lock()
		p.since = time.Now()
		p.err = cmp.Or(p.err, err)
		if len(p.queue) == 0 || p.ctx.Err() != nil {
			close(p.idle)
			p.idle, p.queue = nil, nil
			p.mu.Unlock()
			return
		}
		event := p.queue[0]
		p.queue[0] = nil
		p.queue = p.queue[1:]
		p.mu.Unlock()
		err = p.view.Render(p.ctx, event)
	}
}

// Excuse stops the clock on the view until the returned function is called.
func (p *Pump) Excuse() (done func()) {
	add := func(n int) {
		if p != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.excused += n
			p.since = time.Now()
		}
	}
	add(1)
	return func() { add(-1) }
}

// Flush waits until the view has every event. It gives up when one call takes
// longer than timeout, or a few seconds after ctx ends.
func (p *Pump) Flush(ctx context.Context, timeout time.Duration) error {
	const afterCancel = 3 * time.Second
	if p == nil {
		return nil
	}
	var deadline time.Time
	for {
		if ctx.Err() != nil && deadline.IsZero() {
			deadline = time.Now().Add(afterCancel)
		}
		p.mu.Lock()
		idle := p.idle
		left := len(p.queue) + 1
		stuck := p.excused == 0 && time.Since(p.since) > timeout
		p.mu.Unlock()
		if idle == nil {
			return nil
		}
		if stuck || !deadline.IsZero() && time.Now().After(deadline) {
			return fmt.Errorf("it is blocked, with %d events not shown", left)
		}
		select {
		case <-idle:
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Err returns the view's first error.
func (p *Pump) Err() error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Close ends the view's context and drops what is still queued.
func (p *Pump) Close() {
	if p != nil {
		p.close()
	}
}
