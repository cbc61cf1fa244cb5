package engine

import (
	"errors"
	"os"
	"regexp"
	"sync"
	"syscall"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/lines"
)

// signalOnce interrupts the engine unless any host has done so under this name.
func (p *Process) signalOnce(name string) {
	// Once the engine has printed anything it is ready for the signal. Before that it
	// would die of it, or miss it if the host was started with the signal ignored.
	for deadline := time.Now().Add(forceWait); p.Running() && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if p.printed() > 0 {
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
	if name == "interrupted" && p.gotSignalItself() {
		return
	}
	if pid := p.pid(); pid > 0 {
		_ = interrupt(behind(p.id.Launcher, pid)) // it fails only for a process that has just ended
	}
}

// echoWait is how long an engine is given to tell of a signal that it got at the same time as its host.
const echoWait = 500 * time.Millisecond

// toldOfSignal fits the engine's own words, in its stream or as text, and not those of one that a provisioner runs.
var toldOfSignal = regexp.MustCompile(`(?m)(^|"@message":"(\\n)?)Interrupt received\.`)

// gotSignalItself reports whether the engine is stopping already, or has ended. The signal that stops
// a host often goes to every process: systemd's does, and Ctrl-C on a shared terminal. The engine
// would take tfrun's for a second one, and abandon its state and its lock.
func (p *Process) gotSignalItself() bool {
	stream, err := os.Open(p.StreamPath())
	if err != nil {
		return false
	}
	defer stream.Close()
	reader := lines.NewReader(stream, lines.MaxLength)
	told := false
	for deadline := time.Now().Add(echoWait); ; time.Sleep(10 * time.Millisecond) {
		late := time.Now().After(deadline)
		reader.Each(func(_ int64, line []byte) { told = told || toldOfSignal.Match(line[:min(len(line), 100)]) })
		if told || !p.Running() {
			return true
		}
		if late {
			return false
		}
	}
}

// noteEarlyInterrupt records a cancel if the process died of an interrupt before the engine
// had begun. A Ctrl-C for the host also reaches a child that has yet to make its own session.
func (p *Process) noteEarlyInterrupt(ended *os.ProcessState) {
	if ended == nil || p.printed() > 0 {
		return
	}
	status, _ := ended.Sys().(syscall.WaitStatus)
	if status.Signal() == syscall.SIGINT || status.Signal() == syscall.SIGTERM {
		killGroup(p.id.PID) // a wrapper script may have started the engine
		_ = os.WriteFile(p.path("interrupted"), nil, 0o600)
	}
}

// pid is zero for an adopted process that cannot be shown to be the engine.
func (p *Process) pid() int {
	if p.exited != nil {
		return p.id.PID
	}
	return findLeader(p.id)
}

// StopWhen signals the engine until done is called, which is once it has ended or is left alone.
//
// When cancel is closed, one interrupt asks it to finish what it is doing, save
// state and stop. Its providers get no signal: they must live to finish their
// calls. When force is closed too, it gets a second, and is killed soon after.
func (p *Process) StopWhen(cancel, force <-chan struct{}) (done func()) {
	ended := make(chan struct{})
	var signalling sync.WaitGroup
	signalling.Go(func() {
		select {
		case <-ended:
			return
		case <-cancel:
			p.signalOnce("interrupted")
		}
		select {
		case <-ended:
			return
		case <-force:
			p.signalOnce("forced")
		}
		select {
		case <-ended:
		case <-time.After(forceWait):
			if pid := p.pid(); pid > 0 && p.Running() {
				killGroup(pid)
				kill(pid) // which leads no group if it shares the terminal
			}
		}
	})
	return func() {
		close(ended)
		signalling.Wait()
	}
}

// Forced reports whether any host has forced the step to stop.
func (p *Process) Forced() bool { return files.Exists(p.path("forced")) }

// ForceWhen makes [Process.Forced] true if force is closed before done is called. It is for
// the providers' calls that go on after the engine has ended.
func (p *Process) ForceWhen(force <-chan struct{}) (done func()) {
	ended := make(chan struct{})
	go func() {
		select {
		case <-ended:
		case <-force:
			_ = os.WriteFile(p.path("forced"), nil, 0o600)
		}
	}()
	return func() { close(ended) }
}

// EndOrphans kills the providers and provisioners that a dead engine left behind.
func (p *Process) EndOrphans() {
	if p.exited != nil {
		killGroup(p.id.PID)
	}
	killMarked(p.id)
}

func kill(pid int) {
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Kill()
	}
}
