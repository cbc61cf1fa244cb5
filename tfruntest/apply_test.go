package tfruntest_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/tfruntest"
)

func hostIn(t *testing.T, e testenv.Engine, dir string, env ...string) command.Host {
	return command.Host{Dir: dir, Engine: e.Path(t), Env: testenv.Env(t, env...)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inner is a test within a test, whose failures are only noted.
type inner struct {
	testing.TB
	failures strings.Builder
	cleanups []func()
}

func (i *inner) Cleanup(f func())                  { i.cleanups = append(i.cleanups, f) }
func (i *inner) Errorf(format string, args ...any) { fmt.Fprintf(&i.failures, format+"\n", args...) }
func (i *inner) Fatalf(format string, args ...any) { i.Errorf(format, args...); runtime.Goexit() }

// failuresOf runs a test with its clean-up.
func failuresOf(t *testing.T, test func(testing.TB)) string {
	i, done := &inner{TB: t}, make(chan struct{})
	go func() { defer close(done); test(i) }()
	<-done
	for _, cleanup := range slices.Backward(i.cleanups) {
		cleanup()
	}
	return i.failures.String()
}

// object stands for something real: a file in the folder var.world, named var.name.
const object = `
variable "world" {}
variable "name" {}
resource "terraform_data" "object" {
  input = "${var.world}/${var.name}"
  provisioner "local-exec" { command = "touch '${self.input}' ${path.module}/written" }
  provisioner "local-exec" {
    when    = destroy
    command = "rm '${self.input}'"
  }
}
`

func objectVars(world, name string) arguments.Vars {
	return arguments.Values(map[string]string{"world": world, "name": name})
}

func requireFiles(t testing.TB, dir string, want ...string) {
	t.Helper()
	var names []string
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if err != nil || !slices.Equal(names, want) {
		t.Errorf("%s holds %v, want %v (%v)", dir, names, want, err)
	}
}

func TestApplyWithRelativePaths(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		repo, world := t.TempDir(), t.TempDir()
		testenv.Write(t, repo, "modules/object/main.tf", object)
		testenv.Write(t, repo, "data/name.txt", "web")
		testenv.Write(t, repo, "roots/test.tfvars", fmt.Sprintf("world = %q", world))
		testenv.Write(t, repo, "roots/app/main.tf", `
variable "world" {}
module "object" {
  source = "../../modules/object"
  world  = var.world
  name   = file("../../data/name.txt")
}
output "answer" { value = 42 }`)
		var copied string
		t.Run("test", func(t *testing.T) {
			d := tfruntest.Apply(t, tfruntest.Options{
				Host: hostIn(t, e, filepath.Join(repo, "roots", "app")),
				Vars: arguments.Vars{arguments.File("../test.tfvars")},
			})
			d.AssertEmptyPlan(t)
			requireFiles(t, world, "web")
			if copied = d.Host.Dir; d.Result.Outputs["answer"].Value.String() != "42" {
				t.Errorf("outputs: %v", d.Result.Outputs)
			}
		})
		requireFiles(t, world)
		requireFiles(t, filepath.Join(repo, "roots", "app"), "main.tf")
		requireFiles(t, filepath.Join(repo, "modules", "object"), "main.tf")
		if _, err := os.Stat(copied); !os.IsNotExist(err) {
			t.Errorf("the copy is left: %v", err)
		}
	})
}

func TestRealStateIsLeftAlone(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		for _, where := range []string{"state file", "workspace", "backend"} {
			t.Run(where, func(t *testing.T) {
				t.Parallel()
				world, server := t.TempDir(), testenv.NewHTTPBackend(t)
				host := hostIn(t, e, testenv.Dir(t, object))
				switch where {
				case "workspace":
					host.Workspace = "prod"
				case "backend":
					testenv.Write(t, host.Dir, "zzz_override.tf", server.Block())
					host.Env = append(host.Env, "TF_DATA_DIR="+t.TempDir())
				}
				_, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, Vars: objectVars(world, "real")}}.Run(t.Context())
				must(t, err)
				before, err := command.State{Host: host}.Pull(t.Context())
				must(t, err)

				t.Run("test", func(t *testing.T) {
					tfruntest.Apply(t, tfruntest.Options{Host: host, Vars: objectVars(world, "test")})
					requireFiles(t, world, "real", "test")
				})
				requireFiles(t, world, "real")
				if after, err := (command.State{Host: host}).Pull(t.Context()); err != nil || !bytes.Equal(before, after) {
					t.Errorf("the real state changed (%v):\n%s", err, after)
				}
			})
		}
	})
}

func TestFailures(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ more, want string }{
		"never settles": {`resource "terraform_data" "now" { input = timestamp() }`, "not empty:\n  update terraform_data.now (input"},
		"an output":     {`output "id" { value = uuid() }`, "not empty:\n  update output.id"},
		"half applied": {`resource "terraform_data" "bad" {
			depends_on = [terraform_data.object]
			provisioner "local-exec" { command = "exit 1" }
		}`, "The apply failed"},
		"a mistake": {`resource {`, "The apply failed"},
		"an import": {`resource "terraform_data" "real" {}
		import {
			to = terraform_data.real
			id = "real"
		}`, "the plan imports terraform_data.real"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			world := t.TempDir()
			options := tfruntest.Options{Host: hostIn(t, testenv.Terraform, testenv.Dir(t, object+c.more)), Vars: objectVars(world, "test")}
			got := failuresOf(t, func(t testing.TB) { tfruntest.Apply(t, options).AssertEmptyPlan(t) })
			if !strings.Contains(got, c.want) || strings.Contains(got, "destroy failed") {
				t.Errorf("want only %q, got:\n%s", c.want, got)
			}
			requireFiles(t, world)
		})
	}
}

func TestFailedDestroyKeepsTheState(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()) // so that what is kept goes with this test
	world := t.TempDir()
	options := tfruntest.Options{Host: hostIn(t, testenv.OpenTofu, testenv.Dir(t, object)), Vars: objectVars(world, "test")}
	var d *tfruntest.Deployment
	got := failuresOf(t, func(t testing.TB) {
		d = tfruntest.Apply(t, options)
		_ = os.Remove(filepath.Join(world, "test")) // which the destroy then cannot
	})
	if d == nil || !strings.Contains(got, "kept in "+d.Host.Dir) {
		t.Fatalf("got:\n%s", got)
	}
	if kept, err := (command.State{Host: d.Host}).Run(t.Context()); err != nil || len(kept.Instances()) != 1 {
		t.Errorf("the state was not kept: %v", err)
	}
}
