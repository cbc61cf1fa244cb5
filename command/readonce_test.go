package command_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

// The run is made in a second test process, whose testing package logs each file
// that the process itself opens.
func TestEachInputIsReadOnce(t *testing.T) {
	if dir := os.Getenv("READ_ONCE_DIR"); dir != "" {
		// The engine is found on PATH, which is when required_version is read too.
		host := command.Host{Dir: dir, Broker: &plugin.Broker{}, View: views.NewHuman(os.Stdout)}
		args := arguments.Apply{AutoApprove: true, PlanFile: os.Getenv("READ_ONCE_PLAN")}
		if args.PlanFile == "" {
			args.Vars = arguments.Vars{arguments.File("given.tfvars")}
			args.Backend.Config = []string{"given.tfbackend"}
		}
		_, err := command.Apply{Host: host, Args: args}.Run(t.Context())
		must(t, err)
		return
	}
	t.Parallel()
	host := hostFor(t, testenv.OpenTofu, "terraform {\n backend \"local\" {}\n}\nvariable \"v\" {}\nmodule \"m\" { source = \"./m\" }",
		"PATH="+filepath.Dir(testenv.OpenTofu.Path(t)))
	testenv.Write(t, host.Dir, "m/child.tf", `resource "null_resource" "a" {}`)
	testenv.Write(t, host.Dir, "terraform.tfvars", "v = 1")
	testenv.Write(t, host.Dir, "given.tfvars", "v = 1")
	testenv.Write(t, host.Dir, "given.tfbackend", `path = "state"`)
	plan(t, host, arguments.Plan{Out: "saved", Backend: arguments.Backend{Config: []string{"given.tfbackend"}}})

	common := []string{"/main.tf", "/child.tf", "/terraform.tfvars", "/.terraform.lock.hcl", "/modules.json", "/.terraform/terraform.tfstate", "/engine.tfrc"}
	for _, c := range []struct {
		plan string
		own  map[string]int
	}{
		// tfrun's private plan is opened once more, to create it.
		{"saved", map[string]int{"/saved": 1, ".tfplan": 1}},
		{"", map[string]int{"/given.tfvars": 1, "/given.tfbackend": 1, ".tfplan": 2}},
	} {
		log := filepath.Join(t.TempDir(), "log")
		child := exec.Command(os.Args[0], "-test.run=^TestEachInputIsReadOnce$", "-test.testlogfile="+log)
		child.Env = append(host.Env, "READ_ONCE_DIR="+host.Dir, "READ_ONCE_PLAN="+c.plan)
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		for _, name := range common {
			c.own[name] = 1
		}
		for name, want := range c.own {
			opened := 0
			for line := range strings.Lines(read(t, log)) {
				if strings.HasPrefix(line, "open ") && strings.HasSuffix(line, name+"\n") {
					opened++
				}
			}
			if opened != want {
				t.Errorf("with the plan %q, %s was opened %d times", c.plan, name, opened)
			}
		}
	}
}
