package plughost

import (
	"errors"
	"net"
	"os"
	"path/filepath"
)

// Window is the gRPC flow-control window for local sockets. A fixed one also
// stops the pings with which gRPC would measure the link after each message.
const Window = 4 << 20

// Listen opens a Unix socket in a new folder that only this user can enter.
// Closing the listener removes the folder.
func Listen() (net.Listener, error) {
	dir, err := os.MkdirTemp("", "tfrun-")
	if err != nil {
		return nil, err
	}
	// The engine resolves the address from its own working directory.
	path, err := filepath.Abs(filepath.Join(dir, "s"))
	var l net.Listener
	if err == nil {
		l, err = net.Listen("unix", path)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return listener{l, dir}, nil
}

type listener struct {
	net.Listener
	dir string
}

func (l listener) Close() error { return errors.Join(l.Listener.Close(), os.RemoveAll(l.dir)) }
