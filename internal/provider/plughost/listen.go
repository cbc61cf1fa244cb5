package plughost

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
)

// Window is the gRPC flow-control window for local sockets. A fixed one also
// stops the pings with which gRPC would measure the link after each message.
const Window = 4 << 20

// socketsDir is the temporary folder, unless a socket's path there would pass the system's limit of about 100 bytes.
func socketsDir() string {
	const longest = 55 // go-plugin adds up to 39
	if dir, err := filepath.Abs(os.TempDir()); err == nil && len(dir) <= longest || runtime.GOOS == "windows" {
		return dir
	}
	return "/tmp"
}

// Listen opens a Unix socket in a new folder that only this user can enter.
// Closing the listener removes the folder.
func Listen() (net.Listener, error) {
	dir, err := os.MkdirTemp(socketsDir(), "tfrun-")
	if err != nil {
		return nil, err
	}
	l, err := net.Listen("unix", filepath.Join(dir, "s"))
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

// SharedDir gives a place for [Spec.Sockets]. The id must be one that no other user can guess.
func SharedDir(id string) string {
	return filepath.Join(socketsDir(), fmt.Sprintf("tfrun-%.7x", sha256.Sum256([]byte(id))))
}
