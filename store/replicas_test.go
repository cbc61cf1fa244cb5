//go:build servers && linux

package store_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/store"
	"github.com/tfrun-sdk/tfrun/store/pgstore"
	"github.com/tfrun-sdk/tfrun/views"
)

const (
	lease = 3 * time.Second
	// envReplica makes the test program a replica that applies once.
	envReplica = "STORE_TEST_REPLICA"
)

var (
	helper string
	key    = bytes.Repeat([]byte{7}, 32)
)

func TestMain(m *testing.M) {
	helper = plugin.Helper()
	var r replica
	if json.Unmarshal([]byte(os.Getenv(envReplica)), &r) == nil {
		result, _ := r.apply(context.Background(), "deploy")
		_ = json.NewEncoder(os.Stdout).Encode(result.Result)
		return
	}
	m.Run()
}

// replica is one machine of a service.
type replica struct {
	Database, Engine, Dir, RunsDir string
	Env                            []string
}

// gated makes one object, and then waits in the folder that $GATE names until that has the file "go".
const gated = `
resource "random_id" "first" { byte_length = 8 }
resource "terraform_data" "gate" {
  input = random_id.first.hex
  provisioner "local-exec" { command = "cd $GATE; echo ${self.input} >> made; touch waiting; for i in $(seq 2400); do [ -e go ] && break; sleep 0.05; done" }
}
resource "random_id" "last" {
  byte_length = 8
  keepers     = { after = terraform_data.gate.id }
}
output "first" { value = random_id.first.hex }
output "secret" {
  value     = random_id.last.hex
  sensitive = true
}
`

func newReplica(t *testing.T, e testenv.Engine, database, gate string) replica {
	t.Cleanup(func() { _ = os.WriteFile(filepath.Join(gate, "go"), nil, 0o600) })
	return replica{database, e.Path(t), testenv.Dir(t, gated), t.TempDir(), testenv.Env(t, "GATE="+gate)}
}

var databases sync.Map

func (r replica) space() *store.Space {
	db, _ := pgstore.Open(r.Database) // the address is valid
	if earlier, known := databases.LoadOrStore(r.Database, db); known {
		db.Close()
		db = earlier.(*pgstore.Store)
	}
	return &store.Space{Store: db, Name: "acme/prod", Key: key, Lease: lease}
}

func (r replica) host() command.Host {
	return command.Host{Dir: r.Dir, RunsDir: r.RunsDir, Engine: r.Engine, Env: r.Env, Store: r.space(), Broker: &plugin.Broker{Helper: helper}}
}

func (r replica) apply(ctx context.Context, id string) (*command.Result, error) {
	return command.Apply{Host: r.host(), Args: arguments.Apply{AutoApprove: true, RunID: id}}.Run(ctx)
}

// process is a replica in a process of its own.
type process struct {
	*exec.Cmd
	mark   string
	output bytes.Buffer
}

// start returns once the apply waits at its gate.
func (r replica) start(t *testing.T, gate string) *process {
	p := &process{Cmd: exec.Command(os.Args[0]), mark: "STORE_TEST_MARK=" + r.Dir}
	r.Env = append(slices.Clone(r.Env), p.mark)
	text, _ := json.Marshal(r)
	p.Env = append(os.Environ(), envReplica+"="+string(text), p.mark)
	p.Stdout = &p.output
	must(t, p.Start())
	t.Cleanup(func() { testenv.KillMarked(p.mark) })
	awaitGate(t, gate)
	return p
}

func awaitGate(t *testing.T, gate string) {
	testenv.Eventually(t, "the gate", func() bool { return files.Exists(filepath.Join(gate, "waiting")) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sequences is a view that keeps each event's number.
type sequences struct {
	mu      sync.Mutex
	numbers []int64
}

func (s *sequences) Render(_ context.Context, event views.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.numbers = append(s.numbers, event.Header().Sequence)
	return nil
}

// breaker stands between a replica and its database, and can cut them apart.
type breaker struct {
	address string
	down    atomic.Bool
	open    sync.Map
}

func newBreaker(t *testing.T, database string) *breaker {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address, _ := url.Parse(database)
	target := address.Host
	address.Host = listener.Addr().String()
	b := &breaker{address: address.String()}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", target)
			if err != nil || b.down.Load() {
				client.Close()
				continue
			}
			b.open.Store(client, server)
			for _, pair := range [][2]net.Conn{{client, server}, {server, client}} {
				go func() {
					_, _ = io.Copy(pair[0], pair[1])
					pair[0].Close()
				}()
			}
		}
	}()
	return b
}

func (b *breaker) cut() {
	b.down.Store(true)
	for client := range b.open.Range {
		client.(net.Conn).Close()
	}
}
