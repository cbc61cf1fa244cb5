package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// amongBuilds turns a workload's contenders into a contest between builds of the CLI, each with caches
// of its own. The machine's speed changes too much between runs for their ratios to show a small loss.
func amongBuilds(contenders func(*project) []contender, builds []string) func(*project) []contender {
	return func(p *project) (all []contender) {
		for i, build := range builds {
			use := func() {
				home := filepath.Join(p.home, fmt.Sprint("build-", i))
				p.cli = build
				p.env = p.env.With("TFRUN_CACHE_DIR", filepath.Join(home, "cache")).With("TFRUN_STATE_DIR", filepath.Join(home, "state"))
			}
			use()
			c, found := firstOfCLI(contenders(p))
			if !found {
				return nil
			}
			before := c.before
			c.before = func() error {
				use()
				return call(before)
			}
			c.name, c.target, c.prime = filepath.Base(build), 0, true
			all = append(all, c)
		}
		return all
	}
}

func firstOfCLI(all []contender) (contender, bool) {
	for _, c := range all {
		if strings.HasPrefix(c.name, "tfrun") && !c.inProcess {
			return c, true
		}
	}
	return contender{}, false
}
