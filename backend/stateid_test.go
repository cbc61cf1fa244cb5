package backend_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// Each group spells one state in several ways: a type, a workspace, the settings, and variables.
func TestAStateIsKnownHoweverItIsSpelled(t *testing.T) {
	groups := [][]string{
		{`local||{}`, `local|default|{"path": "./sub/../terraform.tfstate"}`},
		{`local|blue|{"path": "ignored"}`, `local||{"path": "terraform.tfstate.d/blue/terraform.tfstate"}`},
		{`s3||{"bucket": "b", "key": "k", "secret_key": "SECRET"}`, `s3||{"bucket": "b", "key": "k", "region": "x", "endpoints": {"s3": "https://s3.x.amazonaws.com"}}`},
		{`s3|blue|{"bucket": "b", "key": "k"}`, `s3||{"bucket": "b", "key": "env:/blue/k"}`},
		{`s3||{"bucket": "b", "key": "k", "endpoint": "http://127.0.0.1:9000/"}`, `s3||{"bucket": "b", "key": "k"}|AWS_ENDPOINT_URL=http://localhost:9000`},
		{`azurerm|blue|{"storage_account_name": "a", "container_name": "c", "key": "k"}`, `azurerm||{"storage_account_name": "a", "container_name": "c", "key": "kenv:blue"}`},
		{`gcs||{"bucket": "b", "prefix": "/p/"}`, `gcs||{"bucket": "b", "prefix": "p"}`},
		{`gcs||{"bucket": "b"}`},
		{`http||{"address": "https://u:SECRET@Host:443/a/?token=SECRET"}`, `http||{}|TF_HTTP_ADDRESS=https://host/a`},
		{`http||{"address": "https://host/a?tenant=2"}`},
		{`pg||{"conn_str": "postgres://u:SECRET@db/states?sslmode=disable"}`, `pg||{"conn_str": "host=db dbname='states' password=SECRET"}`, `pg||{}|PGHOST=db PGDATABASE=states`},
		{`pg||{"conn_str": "postgres://db/others"}`},
		{`cloud||{"organization": "o", "workspaces": {"name": "app-blue"}}`, `remote|blue|{"organization": "o", "workspaces": [{"prefix": "app-"}]}`},
	}
	dir := t.TempDir()
	groupOf := map[backend.StateID]int{}
	for i, group := range groups {
		for j, spelling := range group {
			parts := strings.Split(spelling+"|", "|")
			var settings map[string]any
			if err := json.Unmarshal([]byte(parts[2]), &settings); err != nil {
				t.Fatal(err)
			}
			id := backend.Identify(parts[0], settings, backend.Folder{Dir: dir, Workspace: parts[1], Env: strings.Split(parts[3], " ")})
			if earlier, met := groupOf[id]; !id.Known() || met != (j > 0) || met && earlier != i || strings.Contains(id.String(), "SECRET") {
				t.Errorf("%s is %s", spelling, id)
			}
			groupOf[id] = i
		}
	}
}

func TestAPlaceThatOnlyInitCanTell(t *testing.T) {
	for _, settings := range []map[string]any{{"bucket": "b"}, {"bucket": "b", "key": backend.Unknown}, {"bucket": "b", "key": "k", "endpoints": backend.Unknown}} {
		id := backend.Identify("s3", settings, backend.Folder{Env: []string{}})
		if other := (backend.StateID{Type: "s3", Place: "c/k"}); id.Known() || id.Differs(other) || !id.MayBe(other) {
			t.Errorf("%v is %s", settings, id)
		}
	}
}

func TestWhenTheBackendNeedsInit(t *testing.T) {
	const recorded = `{"backend": {"type": "http", "config": {"address": "a", "password": "old", "retry_max": 2, "headers": {"x": "1", "y": null}}}}`
	for name, c := range map[string]struct {
		block, record      string
		given              []string
		needsInit, renewed bool
		kind               diags.Kind
	}{
		"no block":        {},
		"never set up":    {block: "http", needsInit: true},
		"set up":          {block: "http", record: recorded},
		"the same values": {block: "http", record: recorded, given: []string{"retry_max=2", "headers={x=1}"}},
		"another value":   {block: "http", record: recorded, given: []string{"retry_max=3"}, needsInit: true},
		"a new password":  {block: "http", record: recorded, given: []string{"password=new"}, needsInit: true, renewed: true},
		"another state":   {block: "http", record: recorded, given: []string{"address=b"}, kind: diags.KindBackendChanged},
		"another type":    {block: "pg", record: recorded, kind: diags.KindBackendChanged},
	} {
		dir := t.TempDir()
		if c.block != "" {
			testenv.Write(t, dir, "main.tf", "terraform {\n backend \""+c.block+"\" {}\n}")
		}
		testenv.Write(t, dir, ".terraform/terraform.tfstate", c.record)
		b, problems := backend.FromConfig(backend.Folder{Dir: dir, Env: []string{}}, arguments.Backend{Config: c.given})
		if (b.InitReasons != nil) != c.needsInit || b.Renewed != c.renewed || diags.KindOf(problems.Err()) != c.kind {
			t.Errorf("%s: %+v, %v", name, b, problems)
		}
	}
}
