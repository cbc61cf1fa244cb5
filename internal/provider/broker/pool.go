package broker

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// pool holds started providers that no run has touched. A process leaves it
// once, and never comes back.
type pool struct {
	mu     sync.Mutex
	ready  []*parked // oldest first
	closed bool
	// stopping holds the processes that have been retired, until they are gone.
	stopping map[*process]bool
}

type parked struct {
	key     string
	process *process
	expiry  *time.Timer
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
		r := &parked{key: l.key, process: l.start(true)}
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

// retire stops a process in the background.
func (p *pool) retire(process *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retireLocked(process)
}

func (p *pool) retireLocked(old *process) {
	if p.stopping == nil {
		p.stopping = map[*process]bool{}
	}
	p.stopping[old] = true
	go func() {
		old.stop()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.stopping, old)
	}()
}

// await returns when the retired processes of the folders within dir, or all for "", are gone.
func (p *pool) await(dir string) {
	p.mu.Lock()
	retired := slices.Collect(maps.Keys(p.stopping))
	p.mu.Unlock()
	for _, process := range retired {
		if process.runsWithin(dir) {
			process.stop()
		}
	}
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
		if p.ready[i].process.runsWithin(dir) {
			p.retireLocked(p.remove(i))
		}
	}
	p.mu.Unlock()
	p.await(dir)
}

// keeping reports whether the host has yet to close the pool.
func (p *pool) keeping() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.closed
}
