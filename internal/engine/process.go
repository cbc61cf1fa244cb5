package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/lines"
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
	code   int
}

type identity struct {
	PID    int    `json:"pid"`
	Marker string `json:"marker"`
}

// Exit is how a process ended.
type Exit struct {
	// Known is false when the host that started the process was not there to see
	// it end. The stream must then tell.
	Known bool `json:"known"`
	// Code is -1 when a signal ended the process.
	Code int `json:"code"`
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
	if text, err := os.ReadFile(p.path(name)); err == nil {
		_ = json.Unmarshal(text, into) // a host died writing it: as if it were absent
	}
}

// Start starts the engine with dir, which must not exist, as its private folder.
func (e *Engine) Start(dir string, c Call) (*Process, error) {
	p := &Process{dir: dir, id: identity{Marker: rand.Text()}, exited: make(chan struct{})}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	var files [2]*os.File
	for i, name := range []string{"stdout", "stderr"} {
		f, err := os.OpenFile(p.path(name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		files[i] = f
	}
	stdout, stderr := files[0], files[1]
	if err := errors.Join(holdWhileOpen(stdout), p.save("identity", p.id)); err != nil {
		return nil, err
	}
	c.Env = c.Env.With(markerName, p.id.Marker)
	cmd := e.command(context.Background(), c)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.id.PID = cmd.Process.Pid
	// The engine is running, so failing to keep these records must not fail the run.
	_ = p.save("pid", p.id)
	go func() {
		_ = cmd.Wait()
		_ = p.save("exit", Exit{Known: true, Code: cmd.ProcessState.ExitCode()})
		p.code = cmd.ProcessState.ExitCode()
		close(p.exited)
	}()
	return p, nil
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
	var source io.Reader = eof{}
	if f, err := os.Open(p.path("stdout")); err == nil {
		defer f.Close()
		source = f
	}
	reader := lines.NewReader(source, lines.MaxLength)
	for pause, running := shortest, true; running; pause = min(2*pause, longest) {
		running = p.Running()
		if reader.Each(visit) > 0 {
			pause = shortest
		}
		if running {
			select {
			case <-leave:
				return Exit{Running: true}
			case <-p.exited:
			case <-time.After(pause):
			}
		}
	}
	reader.Rest(visit)

	exit := Exit{Known: true, Code: p.code}
	if p.exited == nil {
		exit = Exit{}
		p.load("exit", &exit)
	}
	exit.Interrupted, exit.Forced = p.marked("interrupted"), p.marked("forced")
	return exit
}

type eof struct{}

func (eof) Read([]byte) (int, error) { return 0, io.EOF }

// StreamPath is the file that holds stdout, unmasked.
func (p *Process) StreamPath() string { return p.path("stdout") }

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

func (p *Process) marked(name string) bool {
	_, err := os.Stat(p.path(name))
	return err == nil
}

// signalOnce interrupts the engine unless any host has done so under this name.
func (p *Process) signalOnce(name string) {
	// Once the engine has printed anything it is ready for the signal. Before that it
	// would die of it, or miss it if the host was started with the signal ignored.
	for deadline := time.Now().Add(forceWait); p.Running() && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if info, err := os.Stat(p.StreamPath()); err != nil || info.Size() > 0 {
			break
		}
	}
	if !p.Running() {
		return
	}
	mark, err := os.OpenFile(p.path(name), os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return
	}
	mark.Close()
	if pid := p.pid(); pid > 0 {
		_ = interrupt(pid) // it fails only for a process that has just ended
	}
}

// pid is zero for an adopted process that cannot be shown to be the engine.
func (p *Process) pid() int {
	if p.exited != nil {
		return p.id.PID
	}
	return findLeader(p.id)
}

// Interrupt asks the engine, once, to finish what it is doing, save state and
// stop. Its providers get no signal: they must live to finish their calls.
func (p *Process) Interrupt() { p.signalOnce("interrupted") }

// Force interrupts the engine again, and kills it if ended is not closed soon after.
func (p *Process) Force(ended <-chan struct{}) {
	p.signalOnce("forced")
	select {
	case <-ended:
	case <-time.After(forceWait):
		if pid := p.pid(); pid > 0 && p.Running() {
			killGroup(pid)
		}
	}
}

// EndOrphans kills the providers and provisioners that a dead engine left behind.
func (p *Process) EndOrphans() {
	if p.exited != nil {
		killGroup(p.id.PID)
	}
	killMarked(p.id)
}
