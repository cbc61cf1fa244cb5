package command_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

const exampleState = `{"version": 4, "serial": 1, "lineage": "example", "outputs": {}, "resources": [{
  "mode": "managed", "type": "terraform_data", "name": "web", "provider": "provider[\"terraform.io/builtin/terraform\"]",
  "instances": [{"attributes": {"id": "i-1"}}]}]}`

// exampleHost is a folder that declares terraform_data.web and .db, and whose state
// has the first. The arguments are the names and texts of further files.
func exampleHost(more ...string) (host command.Host, remove func()) {
	dir, _ := os.MkdirTemp("", "example")
	env, err := testenv.Environ(dir)
	folder := filepath.Join(dir, "module")
	err = errors.Join(err, os.Mkdir(folder, 0o700))
	files := append([]string{"main.tf", "resource \"terraform_data\" \"web\" {}\nresource \"terraform_data\" \"db\" {}\n", "terraform.tfstate", exampleState}, more...)
	for file := range slices.Chunk(files, 2) {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, file[0]), []byte(file[1]), 0o600))
	}
	if err != nil {
		log.Fatal(err)
	}
	return command.Host{Dir: folder, Engine: testenv.OpenTofu.Binary(), Env: env}, func() { os.RemoveAll(dir) }
}

func printState(host command.Host, err error) {
	current, readErr := command.State{Host: host}.Run(context.Background())
	if err := errors.Join(err, readErr); err != nil {
		log.Fatal(err)
	}
	for _, instance := range current.Instances() {
		fmt.Println(instance.Address)
	}
}

func ExampleStateMove() {
	host, remove := exampleHost()
	defer remove()
	_, err := command.StateMove{Host: host, From: "terraform_data.web", To: "module.app.terraform_data.web"}.Run(context.Background())
	printState(host, err)
	// Output: module.app.terraform_data.web
}

func ExampleStateRemove() {
	host, remove := exampleHost()
	defer remove()
	result, err := command.StateRemove{Host: host, Addresses: []string{"terraform_data.web"}}.Run(context.Background())
	printState(host, err)
	fmt.Println("the old state is in", filepath.Base(result.StateBefore))
	// Output: the old state is in before.tfstate
}

func ExampleImport() {
	host, remove := exampleHost()
	defer remove()
	_, err := command.Import{Host: host, Address: "terraform_data.db", ID: "db-7"}.Run(context.Background())
	printState(host, err)
	// Output:
	// terraform_data.db
	// terraform_data.web
}

func ExampleTaint() {
	host, remove := exampleHost()
	defer remove()
	result, err := command.Taint{Host: host, Address: "terraform_data.web"}.Run(context.Background())
	fmt.Println(result.Changed, err)
	// Output: true <nil>
}

func ExampleUntaint() {
	host, remove := exampleHost("terraform.tfstate", strings.Replace(exampleState, `"attributes"`, `"status": "tainted", "attributes"`, 1))
	defer remove()
	result, err := command.Untaint{Host: host, Address: "terraform_data.web"}.Run(context.Background())
	fmt.Println(result.Changed, err)
	// Output: true <nil>
}

func ExampleStateReplaceProvider() {
	host, remove := exampleHost()
	defer remove()
	result, err := command.StateReplaceProvider{Host: host, From: "terraform.io/builtin/terraform", To: "example.com/fork/terraform"}.Run(context.Background())
	fmt.Println(result.Changed, err)
	// Output: true <nil>
}

func ExampleStatePush() {
	host, remove := exampleHost()
	defer remove()
	edited := strings.NewReplacer(`"web"`, `"api"`, `"serial": 1`, `"serial": 2`).Replace(exampleState)
	_, err := command.StatePush{Host: host, State: []byte(edited)}.Run(context.Background())
	printState(host, err)
	// Output: terraform_data.api
}

func ExampleForceUnlock() {
	backend := &testenv.HTTPBackend{}
	server := httptest.NewServer(backend)
	defer server.Close()
	backend.URL = server.URL
	backend.SetLock([]byte(`{"ID": "1234", "Who": "a-laptop-that-was-lost"}`))
	host, remove := exampleHost("backend.tf", backend.Block(), "terraform.tfstate", "")
	defer remove()

	_, err := command.Plan{Host: host}.Run(context.Background())
	if locked, ok := errors.AsType[*diags.StateLockedError](err); ok {
		_, err = command.ForceUnlock{Host: host, ID: locked.ID}.Run(context.Background())
		fmt.Println("freed the lock of", locked.Who, err)
	}
	// Output: freed the lock of a-laptop-that-was-lost <nil>
}

func ExampleWorkspaces() {
	host, remove := exampleHost()
	defer remove()
	fmt.Println(command.Workspaces{Host: host}.Run(context.Background()))
	// Output: {[default] default} <nil>
}

func ExampleWorkspaceNew() {
	host, remove := exampleHost()
	defer remove()
	result, err := command.WorkspaceNew{Host: host, Name: "preview"}.Run(context.Background())
	fmt.Println(result.Status, err)
	// Output: succeeded <nil>
}

func ExampleWorkspaceDelete() {
	host, remove := exampleHost()
	defer remove()
	_, err := command.WorkspaceDelete{Host: host, Name: "preview"}.Run(context.Background())
	if errors.Is(err, command.ErrNoSuchWorkspace) {
		fmt.Println("it is gone already")
	}
	// Output: it is gone already
}

func ExampleProviderSchemas() {
	host, remove := exampleHost()
	defer remove()
	all, err := command.ProviderSchemas{Host: host}.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	block := all.Schemas["terraform.io/builtin/terraform"].ResourceSchemas["terraform_data"].Block
	fmt.Println(slices.Sorted(maps.Keys(block.Attributes)))
	// Output: [id input output triggers_replace]
}

func ExampleProvidersLock() {
	host, remove := exampleHost("null.tf", `resource "null_resource" "a" {}`)
	defer remove()
	result, err := command.ProvidersLock{Host: host, FolderMirror: testenv.Mirror()}.Run(context.Background())
	fmt.Println(result.Status, err)
	// Output: succeeded <nil>
}

func ExampleFormat() {
	host, remove := exampleHost("untidy.tf", "locals {\na=1\n}\n")
	defer remove()
	fmt.Println(command.Format{Host: host, Check: true}.Run(context.Background()))
	text, err := command.Format{Host: host}.Text(context.Background(), "size=1")
	fmt.Printf("%q %v\n", text, err)
	// Output:
	// [untidy.tf] <nil>
	// "size = 1\n" <nil>
}

func ExampleGraph() {
	host, remove := exampleHost()
	defer remove()
	dot, err := command.Graph{Host: host}.Run(context.Background())
	fmt.Println(strings.HasPrefix(dot, "digraph"), err)
	// Output: true <nil>
}

func ExampleState_TerraformJSON() {
	host, remove := exampleHost()
	defer remove()
	shown, err := command.State{Host: host}.TerraformJSON(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(shown.Values.RootModule.Resources[0].AttributeValues["id"])
	// Output: i-1
}

func ExampleTest() {
	host, remove := exampleHost("main.tftest.hcl", `run "plans" { command = plan }`)
	defer remove()
	result, err := command.Test{Host: host}.Run(context.Background())
	fmt.Println(result.Tests, err)
	// Output: [{main.tftest.hcl pass [{plans pass}]}] <nil>
}

func ExampleQuery() {
	host, remove := exampleHost()
	defer remove()
	found, err := command.Query{Host: host}.Run(context.Background())
	for _, object := range found {
		fmt.Println(object.ResourceType, object.DisplayName, object.Identity)
	}
	if diags.KindOf(err) == diags.KindEngineVersion {
		fmt.Println("only Terraform has queries")
	}
	// Output: only Terraform has queries
}

func ExampleExec() {
	host, remove := exampleHost()
	defer remove()
	out, err := command.Exec{Host: host, Args: []string{"console"}, Stdin: []byte("terraform_data.web.id")}.Run(context.Background())
	fmt.Println(strings.TrimSpace(out.Stdout), err)
	// Output: "i-1" <nil>
}

func ExamplePrepare() {
	host, remove := exampleHost("null.tf", `resource "null_resource" "a" {}`)
	defer remove()
	for range 2 {
		result, err := command.Prepare{Host: host}.Run(context.Background())
		fmt.Println("init ran:", result.Durations.Init > 0, err)
	}
	// Output:
	// init ran: true <nil>
	// init ran: false <nil>
}
