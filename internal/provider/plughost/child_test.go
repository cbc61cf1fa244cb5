//go:build unix

package plughost

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func script(t *testing.T, text string) Spec {
	return Spec{Path: "/bin/sh", Args: []string{"-c", text}, Dir: t.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH")}, Versions: []int{1}}
}

func TestProgramThatIsNoPlugin(t *testing.T) {
	for name, c := range map[string]struct{ script, message, stderr string }{
		"exits":              {"echo oops >&2", "", "oops\n"},
		"talks":              {"echo hello; exec sleep 60", "hello", ""},
		"never ends a line":  {"exec cat /dev/zero", "", ""},
		"another version":    {"echo '1|2|unix|s|grpc'; exec sleep 60", "incompatible API version", ""},
		"an exposed address": {`echo "1|1|unix|$PWD/s|grpc"; exec sleep 60`, "private socket", ""},
	} {
		t.Run(name, func(t *testing.T) {
			spec := script(t, c.script)
			spec.NoTLS = true
			_, err := Start(t.Context(), spec)
			var failure *StartError
			if !errors.As(err, &failure) || !strings.Contains(err.Error(), c.message) || failure.Stderr != c.stderr {
				t.Errorf("got %#v", err)
			}
		})
	}
	if _, err := Start(t.Context(), Spec{Path: filepath.Join(t.TempDir(), "absent")}); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing program: got %v", err)
	}
}

func TestCancelledStartKillsWhatTheProgramStarted(t *testing.T) {
	spec := script(t, "sleep 600 & echo $! > tmp; mv tmp pid; wait")
	ctx, cancel := context.WithCancel(t.Context())
	var pid int
	go func() {
		defer cancel()
		for ; pid == 0 && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			text, _ := os.ReadFile(filepath.Join(spec.Dir, "pid"))
			pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		}
	}()
	if _, err := Start(ctx, spec); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	for deadline := time.Now().Add(time.Minute); syscall.Kill(pid, 0) == nil; time.Sleep(5 * time.Millisecond) {
		if stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat"); strings.Contains(string(stat), ") Z ") {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("the grandchild lives")
		}
	}
}

func TestTailKeepsTheEnd(t *testing.T) {
	var kept tail
	var all strings.Builder
	for i := range 20_000 {
		line := strconv.Itoa(i) + "\n"
		all.WriteString(line)
		_, _ = kept.Write([]byte(line))
	}
	if got := kept.String(); len(got) != tailSize || !strings.HasSuffix(all.String(), got) || len(kept.data) > 2*tailSize {
		t.Errorf("got %d bytes, holding %d", len(got), len(kept.data))
	}
}
