package sameanswer

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// surroundings is how a player's commands are run, whatever the scene.
type surroundings struct {
	onTerminal, losesCache bool
	// takesTurns has the plain engine play each command that finds turn odd.
	takesTurns bool
	turn       int
}

func TestSurroundings(t *testing.T) {
	t.Parallel()
	for _, s := range readScenes(t, "surroundings") {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			testenv.Each(t, testenv.FullOr(newestAllowed(s), newestAllowed(s)[0]), func(t *testing.T, e testenv.Engine) {
				in := func(name string, around surroundings, env ...string) *player {
					p := newPlayer(t, s, e, "tfrun "+name, env...)
					p.surroundings = around
					return p
				}
				wrapped := in("with a wrapped engine", surroundings{})
				wrapped.env = wrapped.env.With("TFRUN_ENGINE", e.Wrapper(t, "export WRAPPED=yes"))
				compare(t, s, e, wrapped,
					in("on a terminal", surroundings{onTerminal: true}),
					in("inside a provider", surroundings{}, "PLUGIN_CLIENT_CERT=another host's", "PLUGIN_PROTOCOL_VERSIONS=5,6"),
					in("with its cache deleted", surroundings{losesCache: true, takesTurns: true}, "TFRUN_CACHE_DIR="+t.TempDir()),
					in("after the plain engine", surroundings{takesTurns: true, turn: 1}),
				)
			})
		})
	}
}

// nextTurn prepares for a command of the scene's, and returns what undoes that.
func (p *player) nextTurn() (done func()) {
	program := p.program
	if p.takesTurns && p.turn%2 == 1 {
		p.program = p.env.Get("TFRUN_ENGINE")
	}
	p.turn++
	if p.losesCache {
		_ = os.RemoveAll(p.env.Get("TFRUN_CACHE_DIR"))
	}
	return func() { p.program = program }
}

func (p *player) runInSurroundings(cmd *exec.Cmd) error {
	typed, stopAt := p.typed, p.stopAt
	p.typed, p.stopAt = "", ""
	if p.onTerminal || typed != "" {
		keyboard, terminal, err := pty.Open()
		if err != nil {
			return err
		}
		defer keyboard.Close()
		defer terminal.Close()
		fmt.Fprint(keyboard, typed)
		cmd.ExtraFiles = []*os.File{terminal}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 3}
	}
	if stopAt == "" {
		return cmd.Run()
	}
	marker := "SCENE_COMMAND=" + rand.Text()
	cmd.Env = append(cmd.Env, marker)
	if err := cmd.Start(); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); !files.Exists(stopAt) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	// As systemd stops a service: the main process first, and then all the rest of it.
	others := processesWith(marker)
	_ = cmd.Process.Signal(syscall.SIGTERM)
	time.Sleep(20 * time.Millisecond)
	for _, pid := range others {
		if pid != cmd.Process.Pid {
			_ = syscall.Kill(pid, syscall.SIGTERM)
		}
	}
	return cmd.Wait()
}

// processesWith lists those that have inherited a variable of the scene's.
func processesWith(entry string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range paths {
		if env, _ := os.ReadFile(path); bytes.Contains(env, []byte(entry+"\x00")) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func slowBackend(t *testing.T, delay string) *testenv.HTTPBackend {
	wait, err := time.ParseDuration(delay)
	if err != nil {
		t.Fatal(err)
	}
	backend := testenv.NewHTTPBackend(t)
	backend.Before = func(method string) {
		if method == http.MethodPost {
			time.Sleep(wait)
		}
	}
	return backend
}

func (p *player) backendURL() string {
	if p.backend == nil {
		return "$BACKEND"
	}
	return p.backend.URL
}

// packedMirror returns a CLI configuration whose mirror has the local provider as an archive.
func packedMirror(t *testing.T) string {
	dir := t.TempDir()
	platform := runtime.GOOS + "_" + runtime.GOARCH
	unpacked, _ := filepath.Glob(filepath.Join(testenv.Mirror(), "registry.terraform.io/hashicorp/local/*", platform, "*"))
	program, err := os.ReadFile(unpacked[0])
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	header := &zip.FileHeader{Name: filepath.Base(unpacked[0])}
	header.SetMode(0o755)
	entry, createErr := packer.CreateHeader(header)
	_, writeErr := entry.Write(program)
	if err := errors.Join(err, createErr, writeErr, packer.Close()); err != nil {
		t.Fatal(err)
	}
	version := filepath.Base(filepath.Dir(filepath.Dir(unpacked[0])))
	for _, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		testenv.Write(t, dir, fmt.Sprintf("%s/hashicorp/local/terraform-provider-local_%s_%s.zip", registry, version, platform), archive.String())
	}
	testenv.Write(t, dir, "engine.tfrc", fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", dir))
	return filepath.Join(dir, "engine.tfrc")
}
