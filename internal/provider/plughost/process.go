package plughost

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	goplugin "github.com/hashicorp/go-plugin"
)

// process is go-plugin's runner. Its own would hand the child the host's stdin
// and terminal, and parse every line that the child logs.
type process struct {
	cmd      *exec.Cmd
	terminal bool
	// sharedDir holds socketDir, if the child can reach no other.
	socketDir, sharedDir string
	stdout               *io.PipeReader
	stderr               tail
	exited               chan struct{}

	mu              sync.Mutex
	started, killed bool
}

func (p *process) Start(context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.killed {
		return errors.New("stopped before it started")
	}
	stdout, w := io.Pipe()
	p.stdout = stdout
	p.cmd.Stdout = w
	p.cmd.Stderr = inBatches{&p.stderr}
	// A grandchild may hold the pipes open for as long as it likes.
	p.cmd.WaitDelay = 100 * time.Millisecond
	untether, err := startTethered(p.cmd, p.terminal)
	if err != nil {
		return err
	}
	p.started = true
	go func() {
		_ = p.cmd.Wait()
		untether()
		_ = w.Close()
		close(p.exited)
	}()
	return nil
}

func (p *process) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.killed = true
	if !p.started {
		return
	}
	select {
	case <-p.exited:
	default:
		killTree(p.cmd.Process)
		// Nobody reads stdout after an overlong line, and Wait would block on it.
		_ = p.stdout.Close()
	}
}

// cleanUp removes the socket's folder, which go-plugin leaves when a start fails.
func (p *process) cleanUp() {
	_ = os.RemoveAll(p.socketDir)
	_ = os.Remove(p.sharedDir) // which stays while another child has a folder there
}

// listenIn gives the child a folder of its own in a shared one, which goes with its last child.
func (p *process) listenIn(shared string) (err error) {
	p.sharedDir = shared
	for {
		if err := os.MkdirAll(shared, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		p.socketDir, err = os.MkdirTemp(shared, "")
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	// An old plugin knows only the temporary folder.
	p.cmd.Env = append(p.cmd.Env, goplugin.EnvUnixSocketDir+"="+p.socketDir, "TMPDIR="+p.socketDir)
	return err
}

func (p *process) Wait(context.Context) error {
	<-p.exited
	return nil
}

func (p *process) Kill(context.Context) error {
	p.kill()
	return nil
}

func (p *process) ID() string {
	if p.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(p.cmd.Process.Pid)
}

func (p *process) Name() string                  { return p.cmd.Path }
func (p *process) Stdout() io.ReadCloser         { return p.stdout }
func (*process) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (*process) Diagnose(context.Context) string { return "" }

func (*process) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (*process) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}

// inBatches pauses after a small write, so that more gathers in the pipe that it is copied from.
// A provider logs dozens of lines for each call, and waking for each costs more than the call does.
type inBatches struct{ io.Writer }

func (w inBatches) Write(text []byte) (int, error) {
	if len(text) < 16<<10 {
		defer time.Sleep(2 * time.Millisecond)
	}
	return w.Writer.Write(text)
}

// tailSize holds the trace of a Go program's panic.
const tailSize = 16 << 10

// tail keeps the last tailSize bytes written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	if len(t.data) > 2*tailSize {
		t.data = append(t.data[:0], t.data[len(t.data)-tailSize:]...)
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data[max(0, len(t.data)-tailSize):])
}
