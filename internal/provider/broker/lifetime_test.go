//go:build unix

package broker_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	tfproject "github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/provider/broker"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
)

// envHost turns the test binary into a host that waits to be killed.
const envHost = "BROKER_TEST_HOST"

// beHost holds one provider in a session and one in the pool.
func beHost(dir string) {
	var env []string
	if err := json.NewDecoder(os.Stdin).Decode(&env); err != nil {
		log.Fatal(err)
	}
	var b broker.Broker
	ctx := context.Background()
	req := broker.Request{Step: engine.Validate, Project: tfproject.Open(tfproject.Folder{Dir: dir, Env: env}).Snapshot(false), Env: env}
	for i := range 2 {
		session, err := b.Open(ctx, req, broker.Options{CacheDir: dir + "/cache", MaxCacheBytes: 1 << 30, MaxReady: 1, MaxIdle: time.Hour})
		if err != nil {
			log.Fatal(err)
		}
		if i == 1 {
			session.Close(ctx, true, nil)
		}
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func TestNoProviderOutlivesItsHost(t *testing.T) {
	t.Parallel()
	ends := []string{"killed", "exits without closing"}
	if runtime.GOOS == "linux" {
		ends = append(ends, "killed with no watchdog") // as in the moment after a provider has started
	}
	for _, end := range ends {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			p := testProject(t, testenv.Terraform, testprovider.Protocol6, oneThing)
			// A killed host cannot remove its sockets. The path must be short.
			sockets, err := os.MkdirTemp("", "s") //nolint:usetesting // see above
			p.must(err)
			defer os.RemoveAll(sockets)
			host := exec.Command(os.Args[0])
			host.Env = append(os.Environ(), envHost+"="+p.dir, "TMPDIR="+sockets)
			stdin, _ := host.StdinPipe()
			stdout, _ := host.StdoutPipe()
			p.must(host.Start())
			p.must(json.NewEncoder(stdin).Encode(p.env))
			line, _ := bufio.NewReader(stdout).ReadString('\n')
			p.equal("the host said", line, "ready\n")
			p.eventually("two providers run", func() bool {
				made := p.peekCalls()
				return len(made.alive()) == 2 && made.count("ValidateResourceConfig") == 1
			})
			if end == "killed with no watchdog" {
				p.killWatchdogs(host.Process.Pid)
			}
			if strings.HasPrefix(end, "killed") {
				p.must(host.Process.Kill())
			} else {
				p.must(stdin.Close())
			}
			_ = host.Wait()
			p.eventually("none runs", func() bool { return len(p.peekCalls().alive()) == 0 })
		})
	}
}

func (p *project) killWatchdogs(host int) {
	p.Helper()
	all, _ := filepath.Glob("/proc/[0-9]*")
	var killed int
	for _, dir := range all {
		line, _ := os.ReadFile(dir + "/cmdline")
		status, _ := os.ReadFile(dir + "/status")
		if bytes.Contains(line, []byte("tfrun-watchdog")) && bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", host)) {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			_ = syscall.Kill(pid, syscall.SIGKILL) // that of a provider which is stopping may be gone
			killed++
		}
	}
	if killed < 2 {
		p.Fatalf("found %d watchdogs", killed)
	}
}

// awaitReady waits until exactly n providers run, all warmed and otherwise untouched.
func (p *project) awaitReady(n int) (pids []int) {
	p.Helper()
	p.eventually(fmt.Sprint(n, " providers are ready"), func() bool {
		made := p.peekCalls()
		pids = made.alive()
		return len(pids) == n && !slices.ContainsFunc(pids, func(pid int) bool {
			return !slices.Equal(made[pid], []string{"start", "ValidateResourceConfig"})
		})
	})
	return pids
}

func TestReadyProvidersAreUsedOnce(t *testing.T) {
	t.Parallel()
	aliases := scenarios()[0]
	p := testProject(t, testenv.Terraform, testprovider.Protocol6, aliases.files["main.tf"])
	p.options.MaxReady = 2
	p.plan(true)
	for range 2 {
		ready := p.awaitReady(2)
		p.equal("changes", p.plan(true).changes(), aliases.changes)
		for _, pid := range ready {
			p.equal("a ready provider was configured", calls{pid: p.peekCalls()[pid]}.count("ConfigureProvider"), 1)
		}
	}

	// One that died while it waited is passed over.
	ready := p.awaitReady(2)
	p.must(syscall.Kill(ready[0], syscall.SIGKILL))
	p.eventually("it is reaped", func() bool { return syscall.Kill(ready[0], 0) != nil })
	time.Sleep(200 * time.Millisecond)
	p.equal("changes", p.plan(true).changes(), aliases.changes)

	p.awaitReady(2)
	p.broker.Close()
	p.equal("running after Close", p.peekCalls().alive(), []int(nil))
	p.equal("changes after Close", p.plan(true).changes(), aliases.changes)
	made := p.drainCalls()
	p.equal("running after a later plan", made.alive(), []int(nil))
	for pid := range made {
		if n := (calls{pid: made[pid]}).count("ConfigureProvider"); n > 1 {
			t.Errorf("one process was configured %d times", n)
		}
	}
}

func TestReadyProvidersKeepToTheirEnvironment(t *testing.T) {
	t.Parallel()
	p := testProject(t, testenv.OpenTofu, testprovider.Protocol6, `
data "test_process" "a" { variable = "TF_VAR_tenant" }
output "a" { value = data.test_process.a.value }`)
	p.options.MaxReady = 1
	for _, tenant := range []string{"one", "two", "one"} {
		p.env = append(p.env, "TF_VAR_tenant="+tenant)
		p.equal("tenant", p.plan(true).Plan["output_changes"].(map[string]any)["a"].(map[string]any)["after"], tenant)
		p.awaitReady(1)
	}
}

func TestIdleProvidersExpire(t *testing.T) {
	t.Parallel()
	p := testProject(t, testenv.Terraform, testprovider.Protocol6, oneThing)
	p.options.MaxReady, p.options.MaxIdle = 1, 3*time.Second
	p.plan(true)
	p.eventually("a second provider has come and gone", func() bool {
		made := p.peekCalls()
		return len(made) == 2 && len(made.alive()) == 0
	})
}
