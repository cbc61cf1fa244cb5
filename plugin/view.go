package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfrun-sdk/tfrun/internal/provider/plughost"
	"github.com/tfrun-sdk/tfrun/internal/report/pump"
	"github.com/tfrun-sdk/tfrun/views"
)

// ViewOptions say how to run a view plugin.
type ViewOptions struct {
	// Path is the program. It is not looked up in PATH.
	Path string
	Args []string
	// Dir is its working directory. Empty means the host's.
	Dir string
	// Env is its whole environment, as NAME=VALUE. It inherits nothing.
	Env []string
	// Timeout is how long it may take to catch up when the plan is ready, when the
	// run ends, and at Close. After that it is killed. Zero means five seconds.
	Timeout time.Duration
}

// View is a view that runs as another program. It takes one run's events at a
// time, and can serve many runs in turn. A plugin that crashes or hangs makes one
// Render or Close fail, which costs the run a warning, and gets no more events.
type View struct {
	options ViewOptions
	queue   *pump.Pump
	// watchdog kills the plugin when it has kept the host waiting too long.
	watchdog *time.Timer
	// life ends, with the reason, when the plugin is of no more use.
	life context.Context
	end  context.CancelCauseFunc

	started chan struct{}
	// These are set once started is closed, unless life has ended.
	child  *plughost.Child
	stream grpc.ClientStream

	// calls serialises Render and Close.
	calls sync.Mutex
	// reported says which of the two errors of unreportedErrors have been returned.
	reported [2]bool
}

var errViewClosed = errors.New("it is closed")

// OpenView starts a view plugin in the background. It fails only if Path is not
// a program. The caller must call Close.
func OpenView(options ViewOptions) (*View, error) {
	path, err := filepath.Abs(options.Path)
	if err == nil {
		options.Path, err = exec.LookPath(path)
	}
	if err != nil {
		if cause := errors.Unwrap(err); errors.As(cause, new(*fs.PathError)) {
			err = cause // which names the path already
		}
		return nil, fmt.Errorf("cannot run a view plugin: %w", err)
	}
	options.Args = slices.Clone(options.Args)
	options.Env = slices.Clone(options.Env)
	options.Timeout = cmp.Or(max(options.Timeout, 0), 5*time.Second)
	v := &View{options: options, started: make(chan struct{})}
	v.life, v.end = context.WithCancelCause(context.Background())
	v.queue = pump.New(v.life, views.Func(v.deliver))
	v.watchdog = time.AfterFunc(math.MaxInt64, func() { v.end(fmt.Errorf("it kept the run waiting for %s, and was stopped", options.Timeout)) })
	v.watchdog.Stop()
	go v.start()
	return v, nil
}

func (v *View) start() {
	defer close(v.started)
	child, err := plughost.Start(v.life, plughost.Spec{
		Path: v.options.Path, Args: v.options.Args, Dir: v.options.Dir, Env: v.options.Env,
		Handshake: viewHandshake(), Versions: []int{viewVersion},
	})
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		if failure, ok := errors.AsType[*plughost.StartError](err); ok {
			reason = strings.TrimRight(reason, ": ") + quoteStderr(failure.Stderr)
		}
		v.end(fmt.Errorf("it did not start as a view plugin of protocol %d: %s", viewVersion, reason))
		return
	}
	v.child = child
	context.AfterFunc(v.life, child.Kill)
	desc := viewStream(nil)
	v.stream, err = child.Conn.NewStream(v.life, &desc, "/"+viewService+"/"+viewMethod, grpc.MaxCallRecvMsgSize(maxViewReply))
	if err != nil {
		v.abandon(err)
	}
}

// Render implements [views.View]. It queues the event, so that a slow plugin
// does not hold up the views beside it.
func (v *View) Render(_ context.Context, event views.Event) error {
	v.calls.Lock()
	defer v.calls.Unlock()
	if v.life.Err() == nil {
		switch event.(type) {
		case views.PlanReady, views.Finished:
			// The diff can be had only now, and a finished run's report should exist.
			v.watchdog.Reset(v.options.Timeout)
			v.queue.Send(event)
			v.flush()
			v.watchdog.Stop()
		default:
			v.queue.Send(event)
		}
	}
	return v.unreportedErrors()
}

// Close lets the plugin finish, and returns when its process is gone.
func (v *View) Close() error {
	v.calls.Lock()
	defer v.calls.Unlock()
	v.watchdog.Reset(v.options.Timeout)
	v.flush()
	v.finish()
	v.watchdog.Stop()
	<-v.started
	if v.child != nil {
		v.child.Stop()
	}
	v.end(errViewClosed)
	v.queue.Close()
	return v.unreportedErrors()
}

// flush waits for the queue to empty. It needs no limit, since the watchdog ends a slow plugin.
func (v *View) flush() { _ = v.queue.Flush(context.Background(), math.MaxInt64) }

// finish tells the plugin that no events will follow, and hears how it ended.
func (v *View) finish() {
	<-v.started
	if v.life.Err() != nil {
		return
	}
	_ = v.stream.CloseSend()
	if _, err := (wire{v.stream}).receive(); !errors.Is(err, io.EOF) {
		v.abandon(cmp.Or(err, errors.New("it sent a message that nobody asked for")))
	}
}

// unreportedErrors returns the plugin's first error and the reason for its end, each only once.
func (v *View) unreportedErrors() error {
	var errs []error
	for i, err := range [2]error{v.queue.Err(), context.Cause(v.life)} {
		if err != nil && !v.reported[i] && !errors.Is(err, errViewClosed) {
			v.reported[i] = true
			errs = append(errs, fmt.Errorf("view plugin %s: %w", filepath.Base(v.options.Path), err))
		}
	}
	return errors.Join(errs...)
}

// deliver gives the plugin one event, and returns the error that it answers with.
func (v *View) deliver(ctx context.Context, event views.Event) error {
	<-v.started
	if v.life.Err() != nil {
		return nil
	}
	plugin := wire{v.stream}
	// When a send fails, the receive that follows tells why.
	_ = plugin.send(views.Marshal(event))
	for firstReply := true; ; firstReply = false {
		reply, err := plugin.receiveControl()
		switch {
		case err != nil:
			v.abandon(err)
		case reply.Type == controlGetDiff:
			_ = plugin.sendControl(v.diff(ctx, event, firstReply))
			continue
		case reply.Type != controlDone:
			v.abandon(fmt.Errorf("it sent a message of the unknown type %.40q", reply.Type))
		case reply.Error != "":
			return errors.New(reply.Error)
		}
		return nil
	}
}

// diff answers a plugin's request. With pauseWatchdog, the time that the engine
// takes does not count against the plugin.
func (v *View) diff(ctx context.Context, event views.Event, pauseWatchdog bool) control {
	ready, isPlan := event.(views.PlanReady)
	if isPlan && pauseWatchdog {
		if wasRunning := v.watchdog.Stop(); wasRunning {
			defer v.watchdog.Reset(v.options.Timeout)
		}
	}
	text, err := ready.Diff(ctx)
	return control{Type: controlDiff, Text: text, Error: errorText(err)}
}

// abandon ends the plugin after a fault in the stream.
func (v *View) abandon(err error) {
	if status.Code(err) != codes.Unavailable {
		v.end(errors.New(status.Convert(err).Message()))
		return
	}
	// The connection breaks a moment before a crash's trace has been read.
	select {
	case <-v.child.Exited():
	case <-time.After(time.Second):
	}
	v.end(errors.New("it exited" + quoteStderr(v.child.Stderr())))
}

// quoteStderr picks from a program's stderr the line of its panic, or else its last.
func quoteStderr(stderr string) string {
	lines := strings.Split(strings.TrimSpace(stderr), "\n")
	line := lines[len(lines)-1]
	if i := slices.IndexFunc(lines, func(l string) bool { return strings.HasPrefix(l, "panic: ") }); i >= 0 {
		line = lines[i]
	}
	if line == "" {
		return ""
	}
	return fmt.Sprintf(", saying %.300q", line)
}
