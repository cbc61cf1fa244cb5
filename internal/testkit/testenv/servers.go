package testenv

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// FreePort returns a loopback port that nothing is listening on.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// Eventually waits until done reports true, and fails the test if it never does.
// The limit only keeps a broken test from hanging.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// serve starts a server that ends with the test, and shows its log if the test fails.
func serve(t testing.TB, cmd *exec.Cmd, stop os.Signal) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "server.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(stop)
		_ = cmd.Wait()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of %s's log:\n%s", filepath.Base(cmd.Path), text[max(len(text)-2000, 0):])
		}
	})
}

// Postgres starts a PostgreSQL server on loopback, and returns its connection string.
func Postgres(t testing.TB) string {
	t.Helper()
	Server(t, "postgres")
	address, stop, err := StartPostgres(t.TempDir(), "-F")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return address
}

// StartPostgres is [Postgres] for a program. The folder must be empty.
func StartPostgres(dir string, flags ...string) (address string, stop func(), err error) {
	if out, err := unprivileged(dir, ServerBinary("initdb"), "-D", dir, "-U", "tfrun", "-A", "trust", "--no-sync", "--no-locale").CombinedOutput(); err != nil {
		return "", nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	port := fmt.Sprint(free.Addr().(*net.TCPAddr).Port)
	free.Close()
	var log bytes.Buffer
	server := unprivileged(dir, ServerBinary("postgres"), append([]string{"-D", dir, "-h", "127.0.0.1", "-p", port, "-k", "", "-N", "300"}, flags...)...)
	server.Stderr = &log
	if err := server.Start(); err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = server.Process.Signal(os.Interrupt)
		_ = server.Wait()
	}
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if exec.Command(ServerBinary("pg_isready"), "-h", "127.0.0.1", "-p", port, "-U", "tfrun", "-d", "postgres").Run() == nil {
			return "postgres://tfrun@127.0.0.1:" + port + "/postgres?sslmode=disable", stop, nil
		}
	}
	stop()
	return "", nil, fmt.Errorf("PostgreSQL did not start:\n%s", &log)
}

// S3 starts SeaweedFS on loopback with a bucket named "state", and returns its
// endpoint. It accepts the access key "test" with the secret "test-secret".
func S3(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	Write(t, dir, "s3.json", `{"identities":[
		{"name":"anonymous","actions":["Admin","Read","Write","List"]},
		{"name":"test","credentials":[{"accessKey":"test","secretKey":"test-secret"}],"actions":["Admin","Read","Write","List"]}]}`)
	port := FreePort(t)
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=16",
		"-volume.max=50", "-s3", "-s3.config=" + filepath.Join(dir, "s3.json"), fmt.Sprint("-s3.port=", port), "-s3.port.iceberg=0",
	}
	for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, fmt.Sprintf("-%s=%d", flag, FreePort(t)))
	}
	cmd := exec.Command(Server(t, "weed"), args...)
	cmd.Dir = dir
	serve(t, cmd, os.Kill)
	endpoint := fmt.Sprint("http://127.0.0.1:", port)
	for _, path := range []string{"/state", "/state/ready"} {
		Eventually(t, "SeaweedFS", func() bool { return put(t.Context(), endpoint+path) })
	}
	return endpoint
}

func put(ctx context.Context, url string) bool {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPut, url, http.NoBody)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusConflict
}
