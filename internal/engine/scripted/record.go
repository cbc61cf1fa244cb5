package scripted

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// record runs the real engine, and leaves the call in a script of its own, for [Recorded].
func (s start) record(program string, args []string) (status int, err error) {
	name := fmt.Sprintf("call-%d-%d.json", time.Now().UnixNano(), os.Getpid())
	before := s.readFiles()
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin = os.Stdin
	cmd.Stdout = io.MultiWriter(os.Stdout, &stdout)
	cmd.Stderr = io.MultiWriter(os.Stderr, &stderr)
	interrupts := make(chan os.Signal, 2)
	signal.Notify(interrupts, os.Interrupt)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for interrupt := range interrupts {
			_ = cmd.Process.Signal(interrupt)
		}
	}()
	_ = cmd.Wait() // its status is part of the call

	call := Call{Command: s.command, Stdout: slices.Collect(strings.Lines(stdout.String())), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
	if out := flagValue(s.args, "-out="); out != "" {
		call.Plan, _ = os.ReadFile(files.Resolve(s.dir, out)) // a plan that fails may write none
	}
	if !strings.HasPrefix(s.command, "show") { // which runs beside an apply, whose files are not its own
		call.Files = s.readFiles()
		maps.DeleteFunc(call.Files, func(name string, content []byte) bool {
			old, existed := before[name]
			return existed && bytes.Equal(old, content)
		})
	}
	if s.command == "apply" {
		pull := exec.Command(program, strings.Fields(pullState)...)
		pull.Dir = s.dir
		state, err := pull.Output()
		call.State = engine.Output{Stdout: state}.Document()
		if err != nil {
			call.State = nil // only a fault needs it, and will say so
		}
	}
	return call.Status, Script{Calls: []Call{call}}.Write(filepath.Join(s.home, name))
}

// readFiles reads the root module and its data directory, which gets its default name. An
// installed provider is only an empty file in its folder, since nothing will start it.
func (s start) readFiles() map[string][]byte {
	found := map[string][]byte{}
	for prefix, root := range map[string]string{"": s.dir, engine.DefaultDataDir: s.dataDir()} {
		_ = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			full := filepath.Join(root, name)
			switch {
			case err != nil:
			case entry.IsDir() && (entry.Name() == ".git" || prefix == "" && full == s.dataDir()):
				return fs.SkipDir
			case prefix != "" && strings.HasPrefix(name, "providers/"):
				if strings.Count(name, "/") == 5 && path.Ext(name) == "" { // host, namespace, type, version and platform
					found[path.Join(prefix, name, "installed")] = []byte{}
				}
			case entry.Type().IsRegular():
				found[path.Join(prefix, name)], _ = os.ReadFile(full)
			}
			return nil
		})
	}
	return found
}

// Recorded returns what the engine at path has recorded.
func Recorded(path string) (all Script, err error) {
	home := filepath.Dir(path)
	names, _ := fs.Glob(os.DirFS(home), "call-*.json")
	for _, name := range names {
		one, err := Read(filepath.Join(home, name))
		if err != nil {
			return all, err
		}
		identifiesAgain := one.Calls[0].Command == Identify && len(all.Calls) > 0
		if !identifiesAgain {
			all.Calls = append(all.Calls, one.Calls...)
		}
	}
	return all, nil
}
