package command_test

import (
	"context"
	"flag"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

var leakRuns = flag.Int("leak-runs", 24, "how many runs TestNothingLeaks makes")

// Not parallel: it counts what the whole process holds.
func TestNothingLeaks(t *testing.T) {
	hosts := []command.Host{hostFor(t, testenv.Terraform, oneValue), hostFor(t, testenv.OpenTofu, oneValue)}
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	one := func(n int) {
		host := hosts[n%2]
		host.View = views.NewHuman(io.Discard)
		var err error
		switch n / 2 % 6 {
		case 0:
			_, err = tryApply(t, host, arguments.Secret("v", 1000+n))
		case 1:
			_, err = command.Plan{Host: host}.Run(t.Context())
		case 2:
			_, err = command.Attach{Host: host}.Run(t.Context())
		case 3:
			_, err = command.Output{Host: host}.Run(t.Context())
		case 4:
			_, _ = tryApply(t, host, arguments.Text("undeclared", ""))
		case 5:
			ctx, cancel := context.WithCancel(t.Context())
			host.View = views.Func(func(context.Context, views.Event) error { cancel(); return nil })
			_, _ = command.Plan{Host: host}.Run(ctx)
			cancel()
		}
		must(t, err)
	}
	count := func(pattern string) int {
		found, _ := filepath.Glob(pattern)
		return len(found)
	}
	one(0) // the runtime opens its own descriptors
	goroutines, descriptors := runtime.NumGoroutine(), count("/proc/self/fd/*")
	for n := range *leakRuns {
		one(n)
	}
	testenv.Eventually(t, "goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
	if now := count("/proc/self/fd/*"); now > descriptors {
		t.Errorf("descriptors went from %d to %d", descriptors, now)
	}
	tasks, _ := filepath.Glob("/proc/self/task/*/children")
	for _, task := range tasks {
		if children, _ := os.ReadFile(task); strings.TrimSpace(string(children)) != "" {
			t.Errorf("child processes: %s", children)
		}
	}
	for _, host := range hosts {
		private, journals := len(testenv.Journals(host.Env, "*/private")), len(testenv.Journals(host.Env, "*"))
		if files := count(temp + "/*"); files+private > 0 || journals == 0 || journals > 100 {
			t.Errorf("%d temporary files, %d private folders, %d journals", files, private, journals)
		}
	}
}
