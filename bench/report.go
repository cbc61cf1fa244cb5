package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

func describeMachine() string {
	model := "unknown processor"
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		model = string(match[1])
	}
	return fmt.Sprintf("%d cores of %s, %s/%s, %s. Load average at the start: %s",
		runtime.NumCPU(), model, runtime.GOOS, runtime.GOARCH, runtime.Version(), loadAverage())
}

func loadAverage() string {
	text, _ := os.ReadFile("/proc/loadavg")
	if fields := strings.Fields(string(text)); len(fields) >= 3 {
		return strings.Join(fields[:3], " ")
	}
	return "unknown"
}

func printHeader(out io.Writer) {
	fmt.Fprintln(out, "| Workload | Engine | Contender | Median, s | Range, s | Speed-up | Target | Peak, MiB |")
	fmt.Fprintln(out, "|---|---|---|--:|--:|--:|---|--:|")
}

// printRows compares each result with the first: the plain engine's for a job, and otherwise the other tool's.
func printRows(out io.Writer, p *project, results []result) {
	for _, r := range results {
		ratio := results[0].median().Seconds() / r.median().Seconds()
		target, peak := "", "-"
		if ratio < r.target {
			target = fmt.Sprintf("%.3g **missed**", r.target)
		} else if r.target > 0 {
			target = fmt.Sprintf("%.3g met", r.target)
		}
		if r.limit > 0 && r.median() > r.limit {
			target = fmt.Sprintf("%s **missed**", r.limit)
		} else if r.limit > 0 {
			target = fmt.Sprintf("%s met", r.limit)
		}
		if r.ownLimit > 0 && r.peak > r.ownLimit {
			target = fmt.Sprintf("%d MiB **missed**", r.ownLimit>>20)
		} else if r.ownLimit > 0 && r.peak > 0 {
			target = fmt.Sprintf("%d MiB met", r.ownLimit>>20)
		}
		if r.peak > 0 {
			peak = fmt.Sprint(r.peak >> 20)
		}
		fmt.Fprintf(out, "| %s | %s | %s | %.3f | %.3f–%.3f | %.2f | %s | %s |\n", p.name, p.engine.Name, r.name,
			r.median().Seconds(), slices.Min(r.times).Seconds(), slices.Max(r.times).Seconds(), ratio, target, peak)
	}
}
