package broker

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	source "github.com/tfrun-sdk/tfrun/internal/provider"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// HelperArgument is the one argument that a helper is started with. Its number is
// the version of the messages below, since a host's file can be replaced while it runs.
const HelperArgument = "-tfrun-provider-helper-5"

// The host writes an order to the helper's stdin, and gets an offer. When the engine
// has ended it writes an ending, and gets the doubt as a string.
type (
	order struct {
		Step                     engine.Step
		Use                      engine.Use
		Dir, DataDir, ProcessDir string
		// Becomes is the host's process, if the engine is to replace the host in it.
		Becomes int
		// Exact is an exactOrder as a gob, since JSON would alter a text that is not UTF-8.
		Exact     []byte
		Locks     map[string]config.Locked
		Log       *source.Log
		NoChanges bool
		// Wrapped says that the engine has a wrapper.
		Wrapped, Terminal, OpenTofu bool
		Options                     Options
	}
	// exactOrder has what the host has worked out. The commands are by address.
	exactOrder struct {
		Env      []string
		Commands map[string]command
		Usage    usage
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

// RunHelper serves the providers of one start of the engine, until its engine has ended and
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
	session, err := new(Broker).open(ctx, o.request(exact.Env), o.Options, &exact)
	if session == nil {
		refusal := offer{Unsure: "the helper has nothing to serve"}
		if err != nil && !errors.As(err, &refusal.Mismatch) {
			refusal.Unsure = err.Error()
		}
		return write.Encode(refusal)
	}
	_ = write.Encode(offer{Endpoints: session.Endpoints()}) // a dead host shows below

	if o.Becomes != 0 {
		serveParent(ctx, session, o.Becomes)
		return nil
	}
	var end ending
	if read.Decode(&end) != nil {
		// The host has died. If it had not started the engine by then, nothing will.
		for process := engine.Adopt(o.ProcessDir); process.Running(); {
			time.Sleep(20 * time.Millisecond)
		}
	}
	return write.Encode(session.Close(ctx, end.Succeeded, end.Problems))
}

// serveParent is for an engine that has replaced the host. Nobody can make its command again, so a doubt is printed.
func serveParent(ctx context.Context, session *Session, parent int) {
	for os.Getppid() == parent {
		time.Sleep(5 * time.Millisecond)
	}
	session.stopServers()
	if session.firstDoubt != "" {
		fmt.Fprintf(os.Stderr, "\nWarning: A provider had trouble. If the command has failed, try it with TFRUN_BROKER=off.\n\n%s\n",
			safetext.Terminal(session.firstDoubt+session.crashTrace()))
	}
	_ = os.Stderr.Close() // whoever reads the engine's output waits for this
	session.Close(ctx, true, nil)
}

func (o order) request(env []string) Request {
	req := Request{Step: o.Step, Use: o.Use, Env: env, Log: o.Log, ProcessDir: o.ProcessDir}
	req.NoChanges = o.NoChanges
	req.Terminal = o.Terminal
	if o.Wrapped {
		req.Wrapper = &engine.Wrapper{}
	}
	req.Project = &project.Snapshot{Folder: project.Folder{Dir: o.Dir, Env: req.Env.With(engine.EnvDataDir, o.DataDir)}, Locks: o.Locks, OpenTofu: o.OpenTofu}
	return req
}
