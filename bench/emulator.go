package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// emulator is a stand-in for AWS on loopback, behind a proxy that delays each request.
type emulator struct {
	server *exec.Cmd
	proxy  *httptest.Server
	delay  atomic.Int64
}

func startEmulator(ctx context.Context, home string) (*emulator, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := free.Addr().(*net.TCPAddr)
	free.Close()
	e := &emulator{server: testenv.EmulatorCommand(home, address.Port)}
	if err := e.server.Start(); err != nil {
		return nil, fmt.Errorf("%w; run `go run ./tools/test -install -servers`", err)
	}
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address.String()})
	e.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Duration(e.delay.Load()))
		forward.ServeHTTP(w, r)
	}))
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		conn, err := net.Dial("tcp", address.String())
		if err == nil {
			return e, conn.Close()
		}
		if ctx.Err() != nil || time.Now().After(deadline) {
			e.stop()
			return nil, fmt.Errorf("the emulator did not start: %w", err)
		}
	}
}

func (e *emulator) stop() {
	e.proxy.Close()
	_ = e.server.Process.Kill()
	_ = e.server.Wait()
}
