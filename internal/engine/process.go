package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/lines"
)

// markerName is the environment variable by which a process, and the providers
// that it started, can be told from strangers that got the same numbers later.
const markerName = "TFRUN_PROCESS"

// Process is an engine that writes to files in a private folder, never to a
// pipe. So it neither dies with its host nor waits for it, and another host can
// take over from the folder alone.
type Process struct {
	dir string
	id  identity
	// exited is closed when a process that this host started has ended. It is nil
	// for an adopted one.
	exited chan struct{}
	exit   Exit
	// room is how far the disk is kept reserved ahead of stdout, and reserved how far it is.
	room, reserved int64
	// noted is when it was last noted to be alive.
	noted time.Time
}

type identity struct {
	PID    int    `json:"pid"`
	Marker string `json:"marker"`
	// Session is the host's, if the process shares its terminal. Otherwise the process leads its own.
	Session int `json:"session,omitempty"`
	// Launcher is the program that stands in front of the engine, if the host has put one there.
	Launcher string `json:"launcher,omitempty"`
}

// Exit is how a process ended.
type Exit struct {
	// Known is false when the host that started the process was not there to see
	// it end. The stream must then tell.
	Known bool `json:"known"`
	// Code is -1 when a signal ended the process.
	Code int `json:"code"`
	// Printed is the size of its stdout when it ended, and Cut says that the file is now shorter.
	Printed int64 `json:"printed,omitempty"`
	Cut     bool  `json:"-"`
	// Interrupted and Forced say what tfrun asked of it.
	Interrupted, Forced bool `json:"-"`
	// Running says that it has not ended, and is no longer followed.
	Running bool `json:"-"`
}

func (p *Process) path(name string) string { return filepath.Join(p.dir, name) }

func (p *Process) save(name string, value any) error {
	text, _ := json.Marshal(value)
	return os.WriteFile(p.path(name), text, 0o600)
}

func (p *Process) load(name string, into any) {
	text, _ := os.ReadFile(p.path(name))
	_ = json.Unmarshal(text, into) // if a host died writing it, it is as if it were absent
}

const appending = os.O_CREATE | os.O_WRONLY | os.O_APPEND

// NewProcess makes dir, which no engine may have had, the private folder of an engine that
// is yet to start. It reserves room bytes of the disk for the engine's stdout, and
// keeps that much ahead of it while it is followed.
func NewProcess(dir string, room int64) (*Process, error) {
	p := &Process{dir: dir, id: identity{Marker: rand.Text()}, exited: make(chan struct{}), room: room}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return p, p.reserveFrom(0)
}

func (p *Process) reserveFrom(offset int64) error {
	if p.room == 0 {
		return nil
	}
	stdout, err := os.OpenFile(p.StreamPath(), appending, 0o600)
	if err != nil {
		return err
	}
	defer stdout.Close()
	p.reserved = offset + p.room
	return reserve(stdout, p.reserved)
}

// Start starts the engine.
func (p *Process) Start(e *Engine, c Call) error {
	stdout, err := os.OpenFile(p.path("stdout"), appending, 0o600)
	if err != nil {
		return err
	}
	defer stdout.Close()
	stderr, err := os.OpenFile(p.path("stderr"), appending, 0o600)
	if err != nil {
		return err
	}
	defer stderr.Close()
	if e.Terminal {
		p.id.Session = currentSession()
	}
	c.Env = c.Env.With(markerName, p.id.Marker)
	cmd := e.command(context.Background(), c)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	p.id.Launcher = e.launcherOf(cmd)
	if err := errors.Join(holdWhileOpen(stdout), p.save("identity", p.id)); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.id.PID = cmd.Process.Pid
	// The engine is running, so failing to keep these records must not fail the run.
	_ = p.save("pid", p.id)
	go func() {
		_ = cmd.Wait()
		p.noteEarlyInterrupt(cmd.ProcessState)
		// A launcher that is killed leaves the engine running, and nobody to see its status.
		orphaned := p.id.Launcher != "" && !cmd.ProcessState.Exited()
		for orphaned && isRunning(p.StreamPath(), p.id) {
			time.Sleep(10 * time.Millisecond)
		}
		p.exit = Exit{Known: !orphaned, Code: cmd.ProcessState.ExitCode(), Printed: p.printed()}
		_ = p.save("exit", p.exit)
		close(p.exited)
	}()
	return nil
}

// Adopt takes over a process that another host started, running or ended.
func Adopt(dir string) *Process {
	p := &Process{dir: dir}
	p.load("identity", &p.id)
	p.load("pid", &p.id)
	return p
}

// Running reports whether the engine has yet to end.
func (p *Process) Running() bool {
	if p.exited == nil {
		return isRunning(p.path("stdout"), p.id)
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Follow passes each line of stdout to visit, from the first, until the engine
// has ended or leave is closed. A line past the limit arrives as nil.
func (p *Process) Follow(leave <-chan struct{}, visit func(offset int64, line []byte)) Exit {
	const shortest, longest = time.Millisecond, 40 * time.Millisecond
	var source io.Reader = strings.NewReader("")
	if f, err := os.Open(p.path("stdout")); err == nil {
		defer f.Close()
		source = f
	}
	reader := lines.NewReader(source, lines.MaxLength)
	for pause, running := shortest, true; running; pause = min(2*pause, longest) {
		running = p.Running()
		if reader.Each(visit) > 0 {
			pause = shortest
			if size := p.printed(); size+p.room/2 > p.reserved {
				_ = p.reserveFrom(size) // the engine is running, and has what is left
			}
		}
		if running {
			p.noteAlive()
			select {
			case <-leave:
				return Exit{Running: true}
			case <-p.exited:
			case <-time.After(pause):
			}
		}
	}
	reader.Rest(visit)

	// The room that the engine did not use is needed for the run's result.
	_ = os.Truncate(p.StreamPath(), p.printed())

	exit := p.exit
	if p.exited == nil {
		p.load("exit", &exit)
	}
	exit.Cut = p.printed() < exit.Printed
	exit.Interrupted = files.Exists(p.path("interrupted"))
	exit.Forced = p.Forced()
	return exit
}

// StreamPath is the file that holds stdout, unmasked.
func (p *Process) StreamPath() string { return p.path("stdout") }

func (p *Process) printed() int64 {
	info, err := os.Stat(p.StreamPath())
	if err != nil {
		return 0
	}
	return info.Size()
}

// Stderr returns the end of stderr, unmasked.
func (p *Process) Stderr() string {
	const most = 1 << 20
	f, err := os.Open(p.path("stderr"))
	if err != nil {
		return ""
	}
	defer f.Close()
	_, _ = f.Seek(-most, io.SeekEnd) // fails for a shorter file, which is then read whole
	text, _ := io.ReadAll(f)
	return string(text)
}

// NeverStarted reports whether an adopted process's folder shows that its host
// died before starting it: the folder is there, and has none of what Start makes.
func (p *Process) NeverStarted() bool {
	return files.Exists(p.dir) && p.printed() == 0 && !files.Exists(p.path("stderr")) && !files.Exists(p.path("identity"))
}
