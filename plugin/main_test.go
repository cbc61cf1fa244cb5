package plugin_test

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/clicmd"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

// envHost makes this program the CLI, or a Go host that runs the folder's tests.
const envHost = "AS_HOST"

func TestMain(m *testing.M) {
	if mode := os.Getenv(envMode); mode != "" {
		plugin.ServeView(&scriptedView{mode: mode})
		return
	}
	helper = plugin.Helper()
	switch os.Getenv(envHost) {
	case "cli":
		os.Exit(clicmd.Main(os.Args[1:]))
	case "go":
		host := command.Host{Broker: &plugin.Broker{Helper: helper}}
		result, _ := command.Test{Host: host, Args: arguments.Test{RunID: "doomed"}}.Run(context.Background())
		os.Exit(result.ExitCode)
	}
	mirrorDir = filepath.Join(os.TempDir(), "mirror-"+rand.Text())
	defer os.RemoveAll(mirrorDir)
	testenv.RunWithEngineExamples(m)
}

var (
	// helper is this program, as a value for Broker.Helper.
	helper      string
	mirrorDir   string
	buildMirror = sync.OnceValue(func() error { return testprovider.Build(context.Background(), mirrorDir) })
)

// providerMirror returns a folder that holds the test provider, which the tests share.
func providerMirror(t *testing.T) string {
	t.Helper()
	testenv.NotShort(t)
	must(t, buildMirror())
	return mirrorDir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// recorder is a view that keeps its events.
type recorder struct {
	mu     sync.Mutex
	events []views.Event
}

func (r *recorder) Render(_ context.Context, event views.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
	return nil
}

// skips gives "STEP: REASON" for each time that the broker stood aside.
func (r *recorder) skips() (all []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, event := range r.events {
		if e, ok := event.(views.BrokerSkipped); ok {
			all = append(all, e.Step+": "+e.Reason)
		}
	}
	return all
}

// fixture is a folder, and the cloud that the test provider works on there.
type fixture struct {
	command.Host
	cloud  testprovider.Cloud
	events *recorder
}

func newFixture(t *testing.T, e testenv.Engine, mainTF string) fixture {
	f := fixture{cloud: testprovider.Cloud(filepath.Join(t.TempDir(), "cloud")), events: &recorder{}}
	f.Host = command.Host{Dir: testenv.Dir(t, mainTF), Engine: e.Path(t), View: f.events, Env: testenv.Env(t, "TF_VAR_cloud="+string(f.cloud))}
	return f
}

const twoRegions = testprovider.Required + `
variable "cloud" {}
provider "test" {
  cloud  = var.cloud
  region = "north"
}
provider "test" {
  alias  = "south"
  cloud  = var.cloud
  region = "south"
}
resource "test_thing" "a" {
  name  = "a"
  value = "one"
}
resource "test_thing" "b" {
  provider   = test.south
  name       = "b"
  depends_on = [test_thing.a]
}
output "regions" { value = "${test_thing.a.region} ${test_thing.b.region}" }
`

func regions(t *testing.T, result *command.Result) string {
	t.Helper()
	var out struct {
		Regions string `json:"regions"`
	}
	must(t, result.Outputs.Decode(&out))
	return out.Regions
}
