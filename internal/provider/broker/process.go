package broker

import (
	"context"
	"fmt"
	"strings"
	"sync"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider/plughost"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// launch is all that a provider process depends on.
type launch struct {
	pkg *installed
	dir string
	env []string
	// command starts it, as the host's hook wants.
	command command
	// terminal is as in plughost.Spec.
	terminal bool
	// key is equal for launches whose processes can stand in for each other.
	key string
	// facts is zero until the provider has been described.
	facts facts
	// needsSchemaCall says that a process must be asked for its schema before anything else.
	needsSchemaCall bool
}

// process is a provider that is starting or running.
type process struct {
	// dir is the physical path of its root module.
	dir     string
	cancel  context.CancelFunc
	started chan struct{}
	// child or err is set once started is closed.
	child *plughost.Child
	err   error
	// borrowed counts the calls in flight while the process is shared.
	borrowed sync.WaitGroup
	stopped  sync.Once
}

// start returns at once. With warm, the process also does the setting up that
// its first call would cause.
func (l launch) start(warm bool) *process { return l.startAfter(nil, warm) }

// startAfter is start for a process that waits for its turn, unless that is nil.
func (l launch) startAfter(turn <-chan struct{}, warm bool) *process {
	ctx, cancel := context.WithCancel(context.Background())
	p := &process{dir: files.Physical(l.dir), cancel: cancel, started: make(chan struct{})}
	go func() {
		defer close(p.started)
		if turn != nil {
			select {
			case <-turn:
			case <-ctx.Done():
			}
		}
		p.child, p.err = l.run(ctx, warm)
	}()
	return p
}

func (l launch) run(ctx context.Context, warm bool) (*plughost.Child, error) {
	if err := l.pkg.unchanged(ctx); err != nil {
		return nil, err
	}
	child, err := plughost.Start(ctx, plughost.Spec{
		Path:      l.command.Path,
		Args:      l.command.Args,
		Dir:       l.command.Dir,
		Env:       l.command.Env,
		Sockets:   l.command.Sockets,
		Handshake: goplugin.HandshakeConfig{MagicCookieKey: engine.EnvProviderCookie, MagicCookieValue: engine.ProviderCookie},
		Versions:  []int{5, 6},
		NoTLS:     l.facts.PrivateSocket,
		Terminal:  l.terminal,
	})
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("it did not start: %s", reason)
	}
	speaks := protocol(child.Version)
	err = l.pkg.unchanged(ctx)
	switch {
	case err != nil:
	case l.facts.Protocol != 0 && speaks != l.facts.Protocol:
		err = fmt.Errorf("it now speaks protocol %d", speaks)
	case l.needsSchemaCall:
		_, err = invoke(ctx, child, speaks.method("GetSchema", "GetProviderSchema"), nil)
	case warm:
		// A muxed provider finds out which server has which type on the first call
		// that names one. Asking for the schema does that too, at forty times the cost.
		_, _ = invoke(ctx, child, speaks.method("ValidateResourceTypeConfig", "ValidateResourceConfig"),
			protofield.Append(nil, typeName, []byte("tfrun_warm_up")))
	}
	if err != nil {
		child.Stop()
		return nil, err
	}
	return child, nil
}

func invoke(ctx context.Context, child *plughost.Child, method string, request []byte) (response []byte, err error) {
	err = child.Conn.Invoke(ctx, method, &request, &response, grpc.ForceCodecV2(rawCodec{}))
	return response, err
}

// await returns the running provider.
func (p *process) await(ctx context.Context) (*plughost.Child, error) {
	select {
	case <-p.started:
		return p.child, p.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// runsWithin takes a physical path, or "" for anywhere.
func (p *process) runsWithin(dir string) bool { return dir == "" || files.Within(dir, p.dir) }

// dead reports whether the process is known to be of no use.
func (p *process) dead() bool {
	select {
	case <-p.started:
	default:
		return false
	}
	if p.err != nil {
		return true
	}
	select {
	case <-p.child.Exited():
		return true
	default:
		return false
	}
}

// stop returns when the process is gone.
func (p *process) stop() {
	p.stopped.Do(func() {
		p.cancel()
		<-p.started
		if p.child != nil {
			p.child.Stop()
		}
	})
}
