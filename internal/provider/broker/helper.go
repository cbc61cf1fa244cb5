package broker

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	source "github.com/tfrun-sdk/tfrun/internal/provider"
)

// HelperArgument is the one argument that a helper is started with. Its number is
// the version of the messages below, since a host's file can be replaced while it runs.
const HelperArgument = "-tfrun-provider-helper-4"

// The host writes an order to the helper's stdin, and gets an offer. When the engine
// has ended it writes an ending, and gets the doubt as a string.
type (
	order struct {
		Dir, DataDir, PlanFile, ProcessDir string
		// Exact is an exactOrder as a gob, since JSON would alter a text that is not UTF-8.
		Exact     []byte
		Locks     map[string]config.Locked
		Log       *source.Log
		NoChanges bool
		// Wrapped says that the engine has a wrapper.
		Wrapped, Terminal bool
		Options           Options
	}
	exactOrder struct {
		Env      []string
		Commands map[string]command
	}
	offer struct {
		Endpoints []engine.Endpoint
		Unsure    string
		Mismatch  *MismatchError
	}
	ending struct {
		Succeeded bool
		Problems  diags.Diagnostics
	}
)

// RunHelper serves the providers of one applying step, until its engine has ended and
// the changes under way have too. That the host dies first makes no difference.
func RunHelper(fromHost io.Reader, toHost io.Writer) error {
	// The engine needs its providers to stop well. Ignoring these would pass on to them.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) { // as a host that shares its terminal does, for them too
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	ctx := context.Background()
	read, write := json.NewDecoder(fromHost), json.NewEncoder(toHost)
	var o order
	if err := read.Decode(&o); err != nil {
		return err
	}
	var exact exactOrder
	if err := gob.NewDecoder(bytes.NewReader(o.Exact)).Decode(&exact); err != nil {
		return err
	}
	session, err := new(Broker).open(ctx, o.request(exact.Env), o.Options, exact.Commands)
	if session == nil {
		refusal := offer{Unsure: "the helper has nothing to serve"}
		if err != nil && !errors.As(err, &refusal.Mismatch) {
			refusal.Unsure = err.Error()
		}
		return write.Encode(refusal)
	}
	_ = write.Encode(offer{Endpoints: session.Endpoints()}) // a dead host shows below

	var end ending
	if read.Decode(&end) != nil {
		// The host has died. If it had not started the engine by then, nothing will.
		for process := engine.Adopt(o.ProcessDir); process.Running(); {
			time.Sleep(20 * time.Millisecond)
		}
	}
	return write.Encode(session.Close(ctx, end.Succeeded, end.Problems))
}

func (o order) request(env []string) Request {
	req := Request{Step: engine.Apply, Env: env, Plan: planfile.Open(o.PlanFile), Log: o.Log, ProcessDir: o.ProcessDir}
	req.NoChanges = o.NoChanges
	req.Terminal = o.Terminal
	if o.Wrapped {
		req.Wrapper = &engine.Wrapper{}
	}
	// An apply takes its configuration from the plan.
	req.Project = &project.Snapshot{Folder: project.Folder{Dir: o.Dir, Env: req.Env.With(engine.EnvDataDir, o.DataDir)}, Locks: o.Locks}
	return req
}
