package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const sampleEvery = 10 * time.Millisecond

// watchMemory samples the summed resident memory of the processes under this
// one until stop, which returns the peak. It reads /proc, so gives zero off Linux.
func watchMemory(withSelf, withExisting, childAlone bool) (stop func() int64) {
	var ignored []int
	if !withExisting {
		ignored = tree(os.Getpid())[1:]
	}
	if !withSelf {
		ignored = append(ignored, os.Getpid())
	}
	done, result := make(chan struct{}), make(chan int64)
	go func() {
		var peak int64
		for tick := time.Tick(sampleEvery); ; {
			var total int64
			for _, pid := range tree(os.Getpid()) {
				if !slices.Contains(ignored, pid) {
					total += resident(pid)
					if childAlone {
						break
					}
				}
			}
			peak = max(peak, total)
			select {
			case <-tick:
			case <-done:
				result <- peak
				return
			}
		}
	}()
	return func() int64 {
		close(done)
		return <-result
	}
}

// tree lists a process and then its descendants.
func tree(pid int) []int {
	pids := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for _, field := range strings.Fields(string(text)) {
			// Between fork and exec, a child shows its parent's memory as its own.
			if child, err := strconv.Atoi(field); err == nil && commandLine(child) != commandLine(pid) {
				pids = append(pids, tree(child)...)
			}
		}
	}
	return pids
}

func commandLine(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return string(text)
}

func resident(pid int) int64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size, pages int64
	_, _ = fmt.Sscan(string(text), &size, &pages)
	return pages * int64(os.Getpagesize())
}
