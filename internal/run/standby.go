package run

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/storelink"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/launch"
	"github.com/tfrun-sdk/tfrun/store"
)

// An engine outlives its host, but only a process of tfrun's can tell the store what it does. So each run
// of a store has a standby, which does nothing unless its host dies or cannot reach the store. Then it attaches.

// StandbyArgument is the one argument that a standby is started with. Its number is the version of the order.
const StandbyArgument = "-tfrun-standby-1"

type standbyOrder struct {
	ID, RunsDir, Cwd string
	Folder           project.Folder
	Store            storelink.Link
	// Launched says that the host has a hook, which the standby cannot have.
	Launched bool
}

// startStandby implements stored.Runs.StartStandby.
func (h Host) startStandby(id, runsDir string) (dismiss func(needed bool), err error) {
	process, err := engine.Site{Launch: h.Launch}.Start(launch.Process{Role: launch.Helper, Path: h.Helper, Args: []string{StandbyArgument}, Env: os.Environ()})
	if err != nil {
		return nil, err
	}
	standby := exec.Command(process.Path, process.Args...)
	standby.Dir = process.Dir
	standby.Env = process.Env
	standby.SysProcAttr = engine.OwnSession()
	input, err := standby.StdinPipe()
	if err == nil {
		err = standby.Start()
	}
	if err == nil {
		go standby.Wait() //nolint:errcheck // nothing rests on how it ends
		_, err = input.Write(jsontree.Marshal(standbyOrder{id, runsDir, h.Cwd, h.Folder, storelink.To(*h.Store), h.Launch != nil}))
	}
	if err != nil {
		return nil, diags.Failure(err, "The run's helper did not start", "Without it, the store would not learn the outcome if this process died. The cause: "+err.Error()+".")
	}
	return func(needed bool) {
		if !needed {
			_, _ = io.WriteString(input, "true")
		}
		_ = input.Close()
	}, nil
}

// Standby is the standby's main function.
func Standby(fromHost io.Reader) error {
	// A signal for all of a service's processes reaches the engine too, whose end must still be stored.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	read := json.NewDecoder(fromHost)
	var order standbyOrder
	if err := read.Decode(&order); err != nil {
		return err
	}
	if read.Decode(new(bool)) == nil {
		return nil
	}
	if err := order.Store.Open(); err != nil {
		return err
	}
	host := Host{Store: new(order.Store.Space()), ViewTimeout: time.Second}
	host.Folder = order.Folder
	host.RunsDir = order.RunsDir
	host.Cwd = order.Cwd
	if order.Launched {
		host.Launch = func(p launch.Process) (launch.Process, error) { return p, errors.New("its host has ended") }
	}
	for {
		connected, disconnect, err := host.connect()
		if err != nil {
			return err
		}
		_, _ = Attach(context.Background(), connected, order.ID, false, 0) // the store has the result
		disconnect()
		if !errors.Is(connected.stored.Err(), store.ErrUnavailable) {
			return nil
		}
		time.Sleep(200 * time.Millisecond)
	}
}
