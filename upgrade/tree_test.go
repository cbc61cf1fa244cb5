package upgrade_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/upgrade"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestEstate(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.FullOr(testenv.Both, testenv.OpenTofu), func(t *testing.T, e testenv.Engine) {
		w := newWorld(t, nil)
		w.dir = testenv.Case(t, "estate")
		for _, root := range []string{"build", "frozen", "sandbox", "trusted"} {
			testenv.Terraform13.Run(t, w.path("projects/"+root), w.env, "init")
			testenv.Terraform13.Run(t, w.path("projects/"+root), w.env, "apply", "-auto-approve")
		}
		w.must(os.Remove(w.path("projects/trusted/policy.txt")))
		const want = "projects/build=clean projects/frozen=skipped projects/sandbox=clean projects/trusted=changes"
		before, frozen, state := w.snapshot("."), w.snapshot("projects/frozen"), w.read("projects/trusted/terraform.tfstate")

		tree := w.tree(e, upgrade.Args{Exclude: []string{"projects/frozen/"}})
		w.equal(plans.Classification{
			Verdict: plans.VerdictChanges,
			Changes: []plans.Finding{{Address: "local_file.policy", Action: plans.Create}},
			Drift:   []plans.Finding{{Address: "local_file.policy", Action: plans.Delete}},
		}, w.run(tree, want).Roots[3].Classification)
		w.equal(before, w.snapshot("."))

		tree.Args.Apply = true
		tree.Approve = func(_ context.Context, report *upgrade.Report) (bool, error) {
			w.contains(report.Roots[3].Diff, "local_file.policy will be created")
			w.equal(state, w.read("projects/trusted/terraform.tfstate"))
			return true, nil
		}
		backup, err := os.ReadFile(w.run(tree, want).Roots[3].Backup)
		w.must(err)
		w.equal(state, string(backup))
		w.equal(frozen, w.snapshot("projects/frozen"))
		w.equal("viewer", w.read("projects/trusted/policy.txt"))
		w.contains(w.read("modules/cluster/main.tf"), fmt.Sprintf(`"~> %s.0" # shared by`, e.Version[:4]))
		e.Run(t, w.path("projects/trusted"), w.env, "plan", "-detailed-exitcode")
	})
}

func TestVerdictsOnRealPlans(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		const ignore = "value = \"v\"\nlifecycle { ignore_changes = [value] }"
		w := newWorld(t, map[string]string{
			"drift/main.tf":  thing("drift", ignore),
			"marks/main.tf":  thing("marks", `value = "hunter2-hunter2"`),
			"secret/main.tf": thing("secret", `value = sensitive("hunter2-hunter2")`),
		})
		w.apply("drift", "marks", "secret")
		w.must(w.cloud.Put("drift", "other"))
		w.write("marks/main.tf", thing("marks", `value = sensitive("hunter2-hunter2")`))
		w.write("secret/main.tf", thing("secret", `value = sensitive("hunter2-hunter3")`))

		result := w.run(w.tree(e, upgrade.Args{}), "drift=drift marks=cosmetic secret=changes")
		if text, _ := json.Marshal(result); strings.Contains(string(text), "hunter2") {
			t.Errorf("a secret is in %s", text)
		}
		noise := plans.Noise{Rules: []string{"test_*:value"}}
		result = w.run(w.tree(e, upgrade.Args{Noise: noise, Exclude: []string{"marks", "secret"}}), "drift=clean marks=skipped secret=skipped")
		w.contains(result.Table(upgrade.Style{}), "noise    folded for 1 instance\n")
		w.contains(result.Table(upgrade.Style{ShowNoise: true}), "noise    test_thing.it (value)")

		// A plain plan's views tell the same.
		var human, folded, markdown, stream strings.Builder
		quiet, host := views.NewHuman(&folded), w.host(e, "drift")
		quiet.Noise, quiet.Options.ShowNoise = noise, true
		host.View = views.Multi(views.NewHuman(&human), quiet, views.NewMarkdown(&markdown), views.NewJSON(&stream))
		_, err := command.Plan{Host: host}.Run(t.Context())
		w.must(err)
		w.contains(human.String(), "Verdict: drift\n  drift    test_thing.it (value)")
		w.contains(folded.String(), "Verdict: clean\n  noise    test_thing.it (value)")
		w.contains(markdown.String(), "Verdict: **drift**", "test_thing.it (value)")
		w.contains(stream.String(), `"verdict":"drift"`)
	})
}

func TestTheCopyGivesNoFalseVerdict(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		const paths = `[path.module, path.root, path.cwd, abspath(path.module), "${sha1(abspath("${abspath(path.root)}/.."))}"]`
		w := newWorld(t, map[string]string{
			"outside.txt":           "beside the tree",
			"library/main.tf":       `resource "terraform_data" "a" { input = ` + paths + " }",
			"t r$e+e/lib/main.tf":   pin + `resource "terraform_data" "a" { input = ` + paths + " }",
			"t r$e+e/app/a.tf.json": `{"output": {"a": {"value": "\"${sha1(abspath(\"x\"))}\" $${abspath(1)}"}}}`,
			"t r$e+e/app/notes.md":  "hello",
			"t r$e+e/app/main.tf": pin + `
terraform {
  backend "local" { path = "../../states/app.tfstate" }
}
module "inside" { source = "../modules/linked" }
module "outside" { source = "../../library" }
resource "terraform_data" "a" { input = [` + paths + `, file("../../outside.txt"), fileset(".", "*.md")] }
`})
		w.must(os.Mkdir(w.path("t r$e+e/modules"), 0o755))
		w.must(os.Symlink("../lib", w.path("t r$e+e/modules/linked")))
		w.must(os.Symlink("t r$e+e", w.path("link")))
		dir, err := filepath.EvalSymlinks(w.dir)
		w.must(err)
		w.dir = dir

		// A module that init installs.
		var archive bytes.Buffer
		packer := zip.NewWriter(&archive)
		w.must(errors.Join(packer.AddFS(os.DirFS(w.path("library"))), packer.Close(), os.WriteFile(w.path("library.zip"), archive.Bytes(), 0o600)))
		w.write("link/app/installed.tf", fmt.Sprintf(`module "installed" { source = %q }`, w.path("library.zip")))

		spelling := map[bool]string{true: "link", false: "t r$e+e"}[e == testenv.OpenTofu]
		w.apply(spelling + "/app")
		before := w.snapshot(".")
		tree := w.tree(e, upgrade.Args{})
		tree.Host.Dir = w.path(spelling)
		w.run(tree, "app=clean")
		w.equal(before, w.snapshot("."))
	})
}

func TestRootsThatStayKeepWorking(t *testing.T) {
	t.Parallel()
	const call = "module \"m\" { source = \"../modules/shared\" }\n"
	w := newWorld(t, map[string]string{
		".terraform-version":     "1.5.7\n",
		"new/main.tf":            pin + call + "module \"own\" { source = \"../modules/own\" }\nmodule \"b\" { source = \"../modules/with-broken\" }\n",
		"old/main.tf":            pin + call,
		"broken/main.tf":         pin + "module \"b\" { source = \"../modules/with-broken\" }\noutput \"o\" { value = var.none }\n",
		"modules/shared/main.tf": pin, "modules/own/main.tf": pin, "modules/with-broken/main.tf": pin, "modules/unused/main.tf": pin,
	})
	w.must(os.Chmod(w.path("new/main.tf"), 0o640))
	old, broken := w.snapshot("old"), w.snapshot("broken")
	result := w.run(w.tree(testenv.Terraform, upgrade.Args{Write: true, Exclude: []string{"old"}}), "broken=failed new=clean old=skipped")

	w.equal([]upgrade.Edit{
		{File: "modules/own/main.tf", Line: 2, Old: "~> 1.5.0", New: "~> 1.15.0"},
		{File: "modules/shared/main.tf", Line: 2, Old: "~> 1.5.0", New: ">= 1.5.0, < 1.16.0"},
		{File: "modules/with-broken/main.tf", Line: 2, Old: "~> 1.5.0", New: ">= 1.5.0, < 1.16.0"},
		{File: "new/.terraform-version", Line: 1, New: "1.15.5"},
		{File: "new/main.tf", Line: 2, Old: "~> 1.5.0", New: "~> 1.15.0"},
	}, result.Edits)
	w.equal(old, w.snapshot("old"))
	w.equal(broken, w.snapshot("broken"))
	w.equal("1.5.7\n1.15.5\n", w.read(".terraform-version")+w.read("new/.terraform-version"))
	w.contains(w.snapshot("new")[w.path("new/main.tf")], "-rw-r-----")
	w.equal(diags.KindInvalidConfig, result.Roots[0].ErrorKind)
	testenv.Terraform15.Run(t, w.path("old"), w.env, "init")
	testenv.Terraform.Run(t, w.path("new"), w.env, "init")
}

func TestRefusalsChangeNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{
		"a/main.tf": pin + `module "m" { source = "../b/inner" }`, "b/main.tf": pin + `module "m" { source = "./inner" }`, "b/inner/main.tf": pin,
		"empty/notes.txt": "",
	})
	before := w.snapshot(".")
	for want, change := range map[string]func(*upgrade.Tree){
		"it is excluded":                       func(u *upgrade.Tree) { u.Args.Exclude = []string{"b"} },
		"it is outside the tree":               func(u *upgrade.Tree) { u.Host.Dir = w.path("a") },
		`"c" is not a folder`:                  func(u *upgrade.Tree) { u.Args.Exclude = []string{"c"} },
		"No root module found":                 func(u *upgrade.Tree) { u.Host.Dir = w.path("empty") },
		"Cannot read the tree":                 func(u *upgrade.Tree) { u.Host.Dir = w.path("none") },
		"not an exact version":                 func(u *upgrade.Tree) { u.Args.To = "1.15" },
		"the chosen engine is OpenTofu 1.11.5": func(u *upgrade.Tree) { u.Host.Engine = testenv.OpenTofu.Path(t) },
		"the chosen engine is tofu@1.11.5":     func(u *upgrade.Tree) { u.Host.Engine = "tofu@1.11.5" },
		"Cannot use TF_DATA_DIR":               func(u *upgrade.Tree) { u.Host.Env = testenv.Env(t, "TF_DATA_DIR="+w.dir) },
		"No root declares":                     func(u *upgrade.Tree) { u.Args.Vars = arguments.Vars{arguments.Text("x", "1")} },
		"No root has the variable file":        func(u *upgrade.Tree) { u.Args.Vars = arguments.Vars{arguments.File("x.tfvars")} },
	} {
		tree := w.tree(testenv.Terraform, upgrade.Args{Write: true})
		change(&tree)
		_, err := tree.Run(t.Context())
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, upgrade.ErrConflict) != strings.HasPrefix(want, "it is") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	w.equal(before, w.snapshot("."))
}

func TestTerraformIsNotGivenFilesThatItWouldPassOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{"a/main.tf": "", "a/more.tofu": "", "b/main.tf": "", "b/main.tofu": ""})
	w.equal("Terraform would not read a/more.tofu", w.run(w.tree(testenv.Terraform, upgrade.Args{}), "a=failed b=clean").Roots[0].Reason)
}

func TestApplyContinuesWhereItStopped(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{"a/main.tf": pin + thing("a", `value = "1"`), "b/main.tf": pin + thing("b", `value = "1"`)})
	// An upgrade applies only where there is a state.
	for _, root := range []string{"a", "b"} {
		w.write(root+"/old.tf", `output "old" { value = 1 }`)
		w.write(root+"/terraform.tfstate", `{"version": 4, "lineage": "`+root+`", "serial": 1, "outputs": {"old": {"value": 1, "type": "number"}}, "resources": []}`)
	}
	tree := w.tree(testenv.Terraform, upgrade.Args{Apply: true})
	if result, err := tree.Run(t.Context()); !errors.Is(err, views.ErrDeclined) || !result.Written {
		t.Fatalf("with no approver: %v", err)
	}
	if _, err := w.cloud.Get("a"); err == nil {
		t.Fatal("a plan was applied without approval")
	}

	// What is applied is what was reviewed, whatever is saved in the meantime.
	w.must(w.cloud.Fail(testprovider.Create, "a", "no capacity"))
	tree.Approve = func(context.Context, *upgrade.Report) (bool, error) {
		w.write("a/main.tf", thing("a", `value = "2"`))
		return true, nil
	}
	var failed *diags.ResourceFailedError
	if result := w.run(tree, "a=failed b=changes"); !result.Roots[1].Applied || !errors.As(result.Err(), &failed) {
		t.Fatalf("%+v", result)
	}

	w.must(errors.Join(w.cloud.Heal(testprovider.Create, "a"), w.cloud.Fail(testprovider.Read, "b", "it was planned again")))
	tree.Approve = func(context.Context, *upgrade.Report) (bool, error) {
		w.write("a/main.tf", thing("a", `value = "3"`))
		return true, nil
	}
	w.run(tree, "a=changes b=changes*")
	value, _ := w.cloud.Get("a")
	w.equal("2", value)
}

func TestRerunTrustsOnlyWhatIsUnchanged(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{
		"bad/main.tf": "resource {", "same/main.tf": pin,
		"edited/main.tf": `module "m" { source = "../lib" }`, "lib/main.tf": "",
	})
	tree := w.tree(testenv.OpenTofu, upgrade.Args{})
	w.run(tree, "bad=failed edited=clean same=clean")
	w.write("lib/main.tf", `resource "terraform_data" "a" {}`)
	w.write("bad/main.tf", "")
	w.run(tree, "bad=clean edited=changes same=clean*")
	// That run was complete, so the next is a new one.
	w.run(tree, "bad=clean edited=changes same=clean")
}

func TestAFileSavedDuringTheRehearsalIsNotOverwritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{"main.tf": pin + thing("a", "")})
	w.must(w.cloud.Stall(testprovider.Plan, "a"))
	go func() {
		if w.cloud.AwaitStall(t.Context(), testprovider.Plan, "a") == nil {
			_ = errors.Join(os.WriteFile(w.path("main.tf"), []byte(pin+"# mine"), 0o600), w.cloud.Heal(testprovider.Plan, "a"))
		}
	}()
	tree := w.tree(testenv.Terraform, upgrade.Args{Write: true})
	if _, err := tree.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "changed during the rehearsal") {
		t.Errorf("got %v", err)
	}
	w.equal(pin+"# mine", w.read("main.tf"))
	tree.Args.Write = false
	w.run(tree, ".=clean")
}
