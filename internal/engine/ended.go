package engine

import (
	"os"
	"time"
)

// Ended is when a process that has ended did so. For one that no host saw end, it is when it last wrote.
func (p *Process) Ended() time.Time {
	info, err := os.Stat(p.StreamPath())
	if p.exited != nil || err != nil {
		return time.Now()
	}
	return info.ModTime()
}

// noteAlive keeps the time, which outlasts a kill of the engine together with its host.
func (p *Process) noteAlive() {
	if now := time.Now(); now.Sub(p.noted) > 20*time.Millisecond {
		p.noted = now
		_ = os.Chtimes(p.path("identity"), now, now) // an earlier time only proves less
	}
}

// LastAlive is the last moment at which a host saw a process that has ended.
func (p *Process) LastAlive() time.Time {
	if p.exited != nil {
		return time.Now()
	}
	info, err := os.Stat(p.path("identity"))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
