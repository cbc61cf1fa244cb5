// Package plughost is the host's side of go-plugin: child processes that cannot
// outlive the host, and sockets that only its user can reach.
package plughost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// stopGrace is how long a child may take to exit when it is asked to.
const stopGrace = 2 * time.Second

// Spec says how to start a plugin.
type Spec struct {
	Path string
	Args []string
	Dir  string
	// Env is the child's whole environment, apart from go-plugin's own variables.
	Env       []string
	Handshake goplugin.HandshakeConfig
	// Versions lists the protocol versions that the host speaks.
	Versions []int
	// NoTLS leaves out mutual TLS. Set it only for a program that is known to
	// listen in the private folder it is given; Start fails if it does not.
	NoTLS bool
	// Terminal leaves the child in the host's process group, where it can ask questions on the terminal.
	Terminal bool
	// Sockets, if set, is the only folder that the child shares with the host. It gets a subfolder, for its temporary files too.
	Sockets string
}

// Child is a running plugin.
type Child struct {
	Conn *grpc.ClientConn
	// Version is the protocol version that the plugin chose.
	Version int
	// PrivateSocket says that the plugin listens in the folder it was given.
	PrivateSocket bool

	client  *goplugin.Client
	process *process
}

// Start runs a plugin and connects to it. The context bounds only the start.
func Start(ctx context.Context, spec Spec) (*Child, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c := &Child{process: &process{exited: make(chan struct{}), terminal: spec.Terminal}}
	versions := map[int]goplugin.PluginSet{}
	for _, v := range spec.Versions {
		versions[v] = goplugin.PluginSet{}
	}
	c.client = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig:  spec.Handshake,
		VersionedPlugins: versions,
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		AutoMTLS:         !spec.NoTLS,
		SkipHostEnv:      true,
		UnixSocketConfig: &goplugin.UnixSocketConfig{TempDir: socketsDir()},
		Logger:           hclog.NewNullLogger(),
		SyncStdout:       io.Discard,
		SyncStderr:       &c.process.stderr,
		GRPCDialOptions:  []grpc.DialOption{grpc.WithStaticStreamWindowSize(Window), grpc.WithStaticConnWindowSize(Window)},
		RunnerFunc: func(_ hclog.Logger, template *exec.Cmd, dir string) (runner.Runner, error) {
			c.process.cmd = exec.Command(spec.Path, spec.Args...)
			c.process.cmd.Dir = spec.Dir
			c.process.cmd.Env = slices.Concat(environ.Env(spec.Env).Without(isHandshakeVariable), template.Env)
			c.process.socketDir = dir
			if spec.Sockets == "" {
				return c.process, nil
			}
			_ = os.Remove(dir) // go-plugin tries again
			return c.process, c.process.listenIn(spec.Sockets)
		},
	})
	disarm := context.AfterFunc(ctx, c.process.kill)
	protocol, err := c.connect()
	if !disarm() {
		err = cmp.Or(ctx.Err(), err)
	}
	if err == nil {
		c.Conn = protocol.(*goplugin.GRPCClient).Conn
		c.Version = c.client.NegotiatedVersion()
		address := c.client.ReattachConfig().Addr
		c.PrivateSocket = address.Network() == "unix" && filepath.Dir(address.String()) == filepath.Clean(c.process.socketDir)
		if (spec.NoTLS || spec.Sockets != "") && !c.PrivateSocket {
			err = errors.New("it does not listen on a private socket")
		}
	}
	if err != nil {
		c.process.kill()
		c.Stop()
		return nil, &StartError{Err: err, Stderr: c.Stderr()}
	}
	return c, nil
}

// connect turns into an error the panic with which go-plugin meets a certificate that it did not ask for.
func (c *Child) connect() (protocol goplugin.ClientProtocol, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("its handshake was not understood: %v", r)
		}
	}()
	return c.client.Client()
}

// isHandshakeVariable reports whether the variable is one by which a host tells a plugin how to serve.
// A host that a plugin has started inherits those of another host.
func isHandshakeVariable(name string) bool {
	return slices.Contains([]string{"PLUGIN_CLIENT_CERT", "PLUGIN_MULTIPLEX_GRPC", goplugin.EnvUnixSocketDir, goplugin.EnvUnixSocketGroup}, name)
}

// StartError is a failure to start a plugin.
type StartError struct {
	Err error
	// Stderr is the end of what it wrote. It is kept out of the message because it can hold secrets.
	Stderr string
}

func (e *StartError) Error() string { return e.Err.Error() }
func (e *StartError) Unwrap() error { return e.Err }

// Exited is closed when the process has ended.
func (c *Child) Exited() <-chan struct{} { return c.process.exited }

// Stderr returns the end of what the plugin wrote there, where a crash leaves its trace.
func (c *Child) Stderr() string { return c.process.stderr.String() }

// Kill ends the plugin at once. Stop must still be called.
func (c *Child) Kill() { c.process.kill() }

// Stop asks the plugin to exit, kills it if it will not, and waits until it is gone.
func (c *Child) Stop() {
	defer time.AfterFunc(stopGrace, c.process.kill).Stop()
	c.client.Kill()
	c.process.cleanUp()
}
