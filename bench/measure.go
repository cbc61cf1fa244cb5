package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"time"
)

// contender is one way of running a workload.
type contender struct {
	name string
	// target is the least acceptable ratio of the first contender's time to this one's, or zero.
	target float64
	// limit is the longest acceptable time, or zero.
	limit time.Duration
	// ownLimit, unless zero, is the most memory that the process which it starts may take. No other's then counts.
	ownLimit int64
	// inProcess says that this process is the host, so its memory counts.
	inProcess bool
	// resident says that it keeps processes between turns, so theirs does too.
	resident bool
	// prime asks for one turn, not timed, to fill its caches.
	prime bool
	// once gives it a turn in the first round alone, as it is slow and nothing is compared with it.
	once bool
	// before and after surround each turn, and are not timed. close follows the last.
	before, after, close func() error
	// run returns the number of resources that it planned. An apply's are counted in the state.
	run func(context.Context) (int, error)
}

type result struct {
	contender
	times []time.Duration
	// peak is the most memory that its processes held at once, in bytes.
	peak int64
}

func (r result) median() time.Duration {
	sorted := slices.Sorted(slices.Values(r.times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// measure gives each contender a turn in every round, starting each round with
// the next of them, so that a change in the machine's load falls on all alike.
func measure(ctx context.Context, p *project, rounds int) ([]result, error) {
	var results []result
	for _, c := range p.contenders(p) {
		defer func() { _ = call(c.close) }()
		results = append(results, result{contender: c})
		if c.prime {
			if _, _, err := turn(ctx, p, c, false); err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	for round := range rounds {
		for i := range results {
			r := &results[(round+i)%len(results)]
			if r.once && round > 0 {
				continue
			}
			// Watching memory takes some time, so only one round pays for it.
			took, peak, err := turn(ctx, p, r.contender, round == 0)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", r.name, err)
			}
			r.times = append(r.times, took)
			r.peak = max(r.peak, peak)
		}
	}
	return results, nil
}

func turn(ctx context.Context, p *project, c contender, watch bool) (took time.Duration, peak int64, err error) {
	if err := p.reset(); err != nil {
		return 0, 0, err
	}
	if err := call(c.before); err != nil {
		return 0, 0, err
	}
	runtime.GC()
	stopWatching := func() int64 { return 0 }
	if watch {
		debug.FreeOSMemory()
		stopWatching = watchMemory(c.inProcess, c.resident, c.ownLimit > 0)
	}
	began := time.Now()
	n, err := c.run(ctx)
	took = time.Since(began)
	peak = stopWatching()
	if err != nil {
		return 0, 0, err
	}
	if p.apply {
		n, err = p.countState()
		if err != nil {
			return 0, 0, err
		}
	}
	if n != p.resources {
		return 0, 0, fmt.Errorf("got %d resources, want %d", n, p.resources)
	}
	return took, peak, call(c.after)
}

func call(f func() error) error {
	if f == nil {
		return nil
	}
	return f()
}
