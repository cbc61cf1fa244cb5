//go:build servers && linux

package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/launch"
	"github.com/tfrun-sdk/tfrun/modules"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/store"
	"github.com/tfrun-sdk/tfrun/store/pgstore"
	"github.com/tfrun-sdk/tfrun/views"
)

// envReplica makes the test program a replica. Its value marks all the processes of that one.
const envReplica = "TENANTS_TEST_REPLICA"

type replica struct {
	Address, Disk, Database, Engine, Bubblewrap, Mirror, Cloud string
}

func TestMain(m *testing.M) {
	helper := plugin.Helper()
	var r replica
	if json.Unmarshal([]byte(os.Getenv(envReplica)), &r) != nil {
		m.Run()
		return
	}
	database, _ := pgstore.Open(r.Database) // the address is valid
	confine := &launch.Bubblewrap{Path: r.Bubblewrap}
	s := service{disk: r.Disk, space: store.Space{Store: database, Key: bytes.Repeat([]byte{7}, 32), Lease: 3 * time.Second}}
	s.base = command.Host{
		Engine:   r.Engine,
		Env:      []string{"PATH=/usr/bin:/bin", "CHECKPOINT_DISABLE=1", "TEST_CLOUD=" + r.Cloud, "TFRUN_CACHE_DIR=" + r.Disk + "/cache", "TFRUN_STATE_DIR=" + r.Disk + "/state", r.mark()},
		Broker:   &plugin.Broker{Helper: helper},
		Admit:    modules.Allow{Providers: []string{testprovider.Address}}.Admit,
		Registry: command.Registry{Mirrors: []command.Mirror{{Location: r.Mirror}}},
		Launch: func(p launch.Process) (launch.Process, error) {
			p.Writes = append(p.Writes, r.Cloud) // which stands for the network
			return confine.Launch(p)
		},
	}
	log.Fatal(http.ListenAndServe(r.Address, s.routes()))
}

func (r replica) mark() string {
	text, _ := json.Marshal(r)
	return envReplica + "=" + string(text)
}

func (r replica) start(t *testing.T) replica {
	r.Address = fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	r.Disk = t.TempDir()
	process := exec.Command(os.Args[0])
	process.Env = append(os.Environ(), r.mark())
	process.Stderr = os.Stderr
	must(t, process.Start())
	t.Cleanup(func() {
		testenv.KillMarked(r.mark())
		_ = process.Wait()
	})
	testenv.Eventually(t, "the replica", func() bool {
		conn, err := net.Dial("tcp", r.Address)
		return err == nil && conn.Close() == nil
	})
	return r
}

func (r replica) ask(method, path, body string) string {
	request, _ := http.NewRequest(method, "http://"+r.Address+path, strings.NewReader(body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

// run requires the request to succeed.
func (r replica) run(t *testing.T, path, body string) (result views.Result) {
	t.Helper()
	if text := r.ask("POST", path, body); json.Unmarshal([]byte(text), &result) != nil || result.Status != views.Succeeded {
		t.Fatalf("%s: %s", path, text)
	}
	return result
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func zipped(t *testing.T, mainTF string) string {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	must(t, w.AddFS(fstest.MapFS{"main.tf": {Data: []byte(mainTF)}, "value.tpl": {Data: []byte("after ${name}")}}))
	must(t, w.Close())
	return archive.String()
}

const module = testprovider.Required + `
variable "servers" {
  type = number
  validation {
    condition     = var.servers > 0
    error_message = "Ask for at least one."
  }
}
resource "test_thing" "network" { name = "network" }
resource "test_thing" "server" {
  count = var.servers
  name  = "server-${count.index}"
  value = templatefile("value.tpl", { name = test_thing.network.id })
}
resource "test_thing" "balancer" {
  name       = "balancer"
  depends_on = [test_thing.server]
}`

func TestTwoReplicasLoseNothing(t *testing.T) {
	mirror := t.TempDir()
	must(t, testprovider.Build(t.Context(), mirror))
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		cloud := testprovider.Cloud(t.TempDir())
		shared := replica{Database: testenv.Postgres(t), Engine: e.Path(t), Bubblewrap: testenv.Server(t, "bwrap"), Mirror: mirror, Cloud: string(cloud)}
		first, second := shared.start(t), shared.start(t)
		want := func(text string, parts ...string) {
			t.Helper()
			for _, part := range parts {
				if !strings.Contains(text, part) {
					t.Fatalf("want %q in %s", part, text)
				}
			}
		}

		want(second.ask("PUT", "/acme/module", zipped(t, "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"id\" }\n}")), string(diags.KindNotAdmitted))
		want(second.ask("PUT", "/acme/module", zipped(t, module)), `"name":"servers"`, "Ask for at least one.")
		want(first.ask("POST", "/acme/plans", `{"servers": 0}`), string(diags.KindInvalidVariable), "servers")
		digest := first.run(t, "/acme/plans", `{"servers": 3}`).BundleDigest
		want(second.ask("POST", "/globex/applies/"+digest, ""), "does not exist")

		must(t, cloud.Stall(testprovider.Create, "balancer"))
		go second.ask("POST", "/acme/applies/"+digest, "")
		must(t, cloud.AwaitStall(t.Context(), testprovider.Create, "balancer"))
		want(first.ask("GET", "/acme/runs", ""), `"operation":"apply"`, `"running"`)
		testenv.KillMarked(second.mark())
		must(t, os.RemoveAll(second.Disk))
		must(t, cloud.Heal(testprovider.Create, "balancer"))

		want(first.ask("GET", "/acme/runs/"+strings.TrimPrefix(digest, "sha256:")+"/events", ""), "id: 1\n", "The run's machine is gone")
		want(first.ask("POST", "/acme/applies/"+digest, ""), string(diags.KindEngineKilled))
		repair := first.run(t, "/acme/recover", "").Repairs[0]
		if len(repair.Restored) != 4 || len(repair.Unknown) != 1 || repair.Unknown[0].Address != "test_thing.balancer" {
			t.Fatalf("%+v", repair)
		}

		rest := first.run(t, "/acme/applies/"+first.run(t, "/acme/plans", `{"servers": 3}`).BundleDigest, "")
		if len(rest.Completed) != 1 || rest.Completed[0].Address != "test_thing.balancer" {
			t.Errorf("the second apply made %v", rest.Completed)
		}
		if last := first.run(t, "/acme/plans", `{"servers": 3}`); last.Changed {
			t.Errorf("still to do: %v", last.Planned)
		}
		if value, err := cloud.Get("server-2"); err != nil || !strings.HasPrefix(value, "after ") {
			t.Errorf("%q, %v", value, err)
		}
	})
}
