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
