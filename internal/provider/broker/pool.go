package broker

import (
	"slices"
	"sync"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// pool holds started providers that no run has touched. A process leaves it
// once, and never comes back.
type pool struct {
	mu     sync.Mutex
	ready  []*parked // oldest first
	closed bool
	// stopping holds a channel for each process that is being stopped.
	stopping map[*process]chan struct{}
}

type parked struct {
	key, dir string
	process  *process
	expiry   *time.Timer
}

// take returns a process for the launch, or nil.
func (p *pool) take(l launch) *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		i := slices.IndexFunc(p.ready, func(r *parked) bool { return r.key == l.key })
		if i < 0 {
			return nil
		}
		process := p.remove(i)
		if !process.dead() {
			return process
		}
		p.retireLocked(process)
	}
}

// fill starts processes until the launch has want of them. When the pool is
// full, those that have waited longest make room.
func (p *pool) fill(l launch, want, limit int, idle time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	want = min(want, limit)
	for _, r := range p.ready {
		if r.key == l.key {
			want--
		}
	}
	for ; want > 0 && !p.closed; want-- {
		if len(p.ready) >= limit {
			p.retireLocked(p.remove(slices.IndexFunc(p.ready, func(r *parked) bool { return r.key != l.key })))
		}
		r := &parked{key: l.key, dir: files.Physical(l.dir), process: l.start(true)}
		r.expiry = time.AfterFunc(idle, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if i := slices.Index(p.ready, r); i >= 0 {
				p.retireLocked(p.remove(i))
			}
		})
		p.ready = append(p.ready, r)
	}
}

func (p *pool) remove(i int) *process {
	r := p.ready[i]
	r.expiry.Stop()
	p.ready = slices.Delete(p.ready, i, i+1)
	return r.process
}

// retire stops a process in the background, and returns a channel that is closed when it is gone.
func (p *pool) retire(process *process) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.retireLocked(process)
}

func (p *pool) retireLocked(old *process) <-chan struct{} {
	if p.stopping == nil {
		p.stopping = map[*process]chan struct{}{}
	}
	gone := make(chan struct{})
	p.stopping[old] = gone
	go func() {
		defer close(gone)
		old.stop()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.stopping, old)
	}()
	return gone
}

// close stops every process, waits for them, and keeps the pool empty from then on.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.drop("")
}

// drop stops the processes of the folders within dir, or all for "", and waits for them.
func (p *pool) drop(dir string) {
	p.mu.Lock()
	for i := len(p.ready) - 1; i >= 0; i-- {
		if dir == "" || files.Within(dir, p.ready[i].dir) {
			p.retireLocked(p.remove(i))
		}
	}
	var waits []chan struct{}
	for _, gone := range p.stopping {
		waits = append(waits, gone)
	}
	p.mu.Unlock()
	for _, gone := range waits {
		<-gone
	}
}

// keeping reports whether the host has yet to close the pool.
func (p *pool) keeping() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.closed
}
