package clicmd_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// descendants lists a process and all that it has started, as far as they are still its own.
func descendants(pid int) []int {
	found := []int{pid}
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list) // the thread may have ended
		for word := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(word)
			found = append(found, descendants(child)...)
		}
	}
	return found
}

// killTree ends a process that the test has started and all of its descendants at one moment, as the end of a container does.
func killTree(pid int) {
	var stopped []int
	for more := true; more; {
		more = false
		for _, each := range descendants(pid) {
			if !slices.Contains(stopped, each) {
				_ = syscall.Kill(each, syscall.SIGSTOP) // it may have ended
				stopped = append(stopped, each)
				more = true
			}
		}
	}
	for _, each := range stopped {
		_ = syscall.Kill(each, syscall.SIGKILL)
	}
}
