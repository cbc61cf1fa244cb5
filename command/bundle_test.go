package command_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
)

const backendPassword = "open-sesame-backend"

// shop is a root that calls a local module and one from a branch, reads files, and runs a script.
type shop struct {
	host               command.Host
	top, library, path string
	backend            *testenv.HTTPBackend
}

func newShop(t *testing.T, e testenv.Engine) shop {
	s := shop{top: t.TempDir(), library: t.TempDir(), path: filepath.Join(t.TempDir(), "shop.bundle"), backend: testenv.NewHTTPBackend(t)}
	s.backend.Password.Store(backendPassword)
	testenv.Write(t, s.library, "main.tf", `
variable "after" {}
resource "terraform_data" "deployed" { input = templatefile("${path.module}/release.tpl", { id = substr(var.after, 0, 0) }) }
output "release" { value = terraform_data.deployed.output }`)
	testenv.Write(t, s.library, "release.tpl", "approved${id}")
	testenv.Commit(t, s.library)

	for name, text := range map[string]string{
		"envs/prod/backend.tf": strings.Replace(s.backend.Block(), "retry_max", "username = \"ci\"\n password = \""+backendPassword+"\"\n retry_max", 1),
		"envs/prod/main.tf": fmt.Sprintf(`
variable "size" {}
resource "random_id" "name" { byte_length = var.size }
module "app" {
  source = "git::file://%s?ref=main"
  after  = random_id.name.hex
}
module "site" { source = "../../modules/site" }
resource "terraform_data" "migrate" {
  provisioner "local-exec" { command = "./migrate.sh" }
}
output "all" { value = "${module.app.release} ${module.site.pages}" }`, filepath.ToSlash(s.library)),
		"envs/prod/migrate.sh":       "#!/bin/sh\n. ./lib/common.sh\necho $GREETING > migrated",
		"envs/prod/lib/common.sh":    "GREETING=hello",
		"envs/prod/terraform.tfvars": "size = 4",
		"envs/prod/.env":             "TOKEN=of-the-developer",
		"envs/prod/login.sh":         "curl -u ci:" + backendPassword,
		"envs/other/main.tf":         "# of another root",
		"modules/site/main.tf": `
resource "terraform_data" "page" {
  for_each = fileset("${path.module}/www", "**")
  input    = file("${path.module}/www/${each.key}")
}
output "pages" { value = join(",", values(terraform_data.page)[*].output) }`,
		"modules/site/www/index.html":       "index",
		"modules/site/www/.well-known/keys": "keys",
	} {
		testenv.Write(t, s.top, name, text)
	}
	s.host = command.Host{Dir: filepath.Join(s.top, "envs", "prod"), Engine: e.Path(t), Env: testenv.Env(t)}
	must(t, os.Chmod(filepath.Join(s.host.Dir, "migrate.sh"), 0o755))
	return s
}

// entriesOf unpacks a zip archive.
func entriesOf(t *testing.T, path string) map[string]string {
	archive, err := zip.OpenReader(path)
	must(t, err)
	defer archive.Close()
	entries := map[string]string{}
	for _, entry := range archive.File {
		r, err := entry.Open()
		must(t, err)
		content, err := io.ReadAll(r)
		must(t, err)
		entries[entry.Name] = string(content)
	}
	return entries
}

func wantOutput(t *testing.T, result *command.Result, want string) {
	t.Helper()
	must(t, result.Err())
	var outputs struct{ All string }
	if err := result.Outputs.Decode(&outputs); err != nil || outputs.All != want {
		t.Fatalf("got %q, want %q: %v", outputs.All, want, err)
	}
}

func TestABundleAppliesInAnEmptyFolder(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		s := newShop(t, e)
		s.host.Env = append(s.host.Env, "TF_DATA_DIR="+t.TempDir())
		digest := plan(t, s.host, arguments.Plan{Bundle: s.path}).BundleDigest
		for name, content := range entriesOf(t, s.path) {
			for _, unwanted := range []string{backendPassword, "of-the-developer", "of another root", "/.git/"} {
				if strings.Contains(content, unwanted) {
					t.Errorf("%s holds %q", name, unwanted)
				}
			}
		}
		testenv.Write(t, s.library, "release.tpl", "pushed later${id}")
		testenv.Commit(t, s.library)
		must(t, os.RemoveAll(s.top))
		s.backend.Password.Store("renewed-password")

		shown, err := command.Show{Host: command.Host{Dir: t.TempDir(), Engine: e.Path(t), Env: testenv.Env(t)}, Args: arguments.Show{Path: s.path}}.Run(t.Context())
		if err != nil || len(shown.Plan.Changes) != 5 {
			t.Fatalf("showing it in an empty folder: %v", err)
		}

		host := command.Host{Dir: t.TempDir(), Engine: e.Path(t), Env: testenv.Env(t)}
		must(t, os.Rename(s.path, filepath.Join(host.Dir, "bundle")))
		testenv.Write(t, host.Dir, "access.hcl", `password = "renewed-password"`)
		run := command.Apply{Host: host, Args: arguments.Apply{PlanFile: "bundle", BundleDigest: "sha256:00"}}
		result, err := run.Run(t.Context())
		_ = wantError[*diags.StalePlanError](t, result, err, diags.KindStalePlan)
		run.Args.BundleDigest = digest
		if _, err := run.Run(t.Context()); err == nil || s.backend.State() != nil {
			t.Fatal("it was applied without the backend's password")
		}

		run.Args.Backend.Config = arguments.BackendConfig{"access.hcl"}
		run.Args.RunID = "deploy"
		run.Approve = func(_ context.Context, plan *plans.Plan) (bool, error) {
			return plan.Header.BundleDigest == digest, nil
		}
		result, _ = run.Run(t.Context())
		wantOutput(t, result, "approved keys,index")
		if read(t, host.Dir, "envs/prod/migrated") != "hello\n" {
			t.Error("the script did not run with its library")
		}
		if again, err := run.Run(t.Context()); err != nil || !again.Replayed {
			t.Errorf("the same id again: %v", err)
		}
		if attached, err := (command.Attach{Host: host}).Run(t.Context()); err != nil || attached.RunID != "deploy" {
			t.Errorf("attaching in the folder that was named: %v", err)
		}

		other := hostFor(t, e, `resource "terraform_data" "a" {}`)
		plan(t, other, arguments.Plan{Bundle: s.path})
		if _, err := (command.Apply{Host: host, Args: arguments.Apply{PlanFile: s.path}}).Run(t.Context()); !strings.Contains(fmt.Sprint(err), "another bundle") {
			t.Errorf("a second bundle in the folder: %v", err)
		}
	})
}

func TestABundleInACheckout(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		s := newShop(t, e)
		fresh := t.TempDir()
		must(t, os.CopyFS(fresh, os.DirFS(s.top)))
		plan(t, s.host, arguments.Plan{Bundle: s.path})
		testenv.Write(t, s.library, "release.tpl", "pushed later${id}")
		testenv.Commit(t, s.library)
		s.host.Dir = filepath.Join(fresh, "envs", "prod")
		_, err := command.Init{Host: s.host}.Run(t.Context())
		must(t, err)

		run := command.Apply{Host: s.host, Args: arguments.Apply{PlanFile: s.path}}
		testenv.Write(t, fresh, "modules/site/www/index.html", "an edit")
		result, err := run.Run(t.Context())
		_ = wantError[*diags.StalePlanError](t, result, err, diags.KindStalePlan)
		if read(t, fresh, "modules/site/www/index.html") != "an edit" {
			t.Fatal("the user's edit is lost")
		}

		must(t, os.Remove(filepath.Join(fresh, "modules/site/www/index.html")))
		if _, err := run.Run(t.Context()); !strings.Contains(fmt.Sprint(err), "-bundle-top") || exists(fresh, "modules/site/www/index.html") {
			t.Fatalf("a file outside the folder: %v", err)
		}
		testenv.Write(t, s.host.Dir, "lib/common.sh", "GREETING=other")
		run.Args.BundleTop = "../.."
		result, _ = run.Run(t.Context())
		wantOutput(t, result, "approved keys,index")
		if !strings.Contains(fmt.Sprint(result.Diagnostics), "lib/common.sh") {
			t.Errorf("no warning names the file that differs: %v", result.Diagnostics)
		}
	})
}

// building makes the engine's plan write a file, as the archive provider does.
func building(t *testing.T, e testenv.Engine, path string) string {
	return e.Wrapper(t, fmt.Sprintf(`case "$*" in *-out=*) sleep 0.05; printf '\377built' > %s;; esac`, path))
}

func TestABundleHasWhatThePlanBuilt(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, `
resource "terraform_data" "function" {
  input = ".build/function.zip"
  provisioner "local-exec" { command = "cp ${self.input} uploaded" }
}`)
		testenv.Write(t, host.Dir, ".build/function.zip", "")
		host.Engine = building(t, e, ".build/function.zip")
		plan(t, host, arguments.Plan{Bundle: "bundle"})
		testenv.Write(t, host.Dir, ".build/function.zip", "\xffof a later plan")
		_, err := command.Apply{Host: host, Args: arguments.Apply{PlanFile: "bundle"}}.Run(t.Context())
		if err != nil || read(t, host.Dir, "uploaded") != "\xffbuilt" {
			t.Errorf("%q was uploaded: %v", read(t, host.Dir, "uploaded"), err)
		}
	})
}

func TestPlansThatCannotTravel(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		backend := testenv.NewHTTPBackend(t)
		host := hostFor(t, e, backend.Block()+`variable "password" {}`, "TF_VAR_password="+backendPassword)
		host.InitDefaults.BackendConfig = arguments.BackendConfig{"username=ci", "password=" + backendPassword}
		outside := filepath.Join(t.TempDir(), "function.zip")
		builder := hostFor(t, e, fmt.Sprintf(`resource "terraform_data" "function" { input = %q }`, outside))
		builder.Engine = building(t, e, outside)
		for cause, host := range map[string]command.Host{"holds a credential": host, "has written " + outside: builder} {
			if _, err := (command.Plan{Host: host, Args: arguments.Plan{Bundle: "plan"}}).Run(t.Context()); !strings.Contains(fmt.Sprint(err), cause) || exists(host.Dir, "plan") {
				t.Errorf("want %q: %v", cause, err)
			}
			if result := plan(t, host, arguments.Plan{Out: "plan", Bundle: "plan"}); result.PlanFile != "plan" || result.BundleDigest != "" || !exists(host.Dir, "plan") {
				t.Errorf("with -out too: %+v", result.Result)
			}
		}

		host = hostFor(t, e, `resource "terraform_data" "a" { input = abspath(path.module) }`)
		path := filepath.Join(host.Dir, "bundle")
		plan(t, host, arguments.Plan{Bundle: path})
		elsewhere := host
		elsewhere.Dir = t.TempDir()
		if _, err := (command.Apply{Host: elsewhere, Args: arguments.Apply{PlanFile: path}}).Run(t.Context()); !strings.Contains(fmt.Sprint(err), "absolute path") {
			t.Errorf("a plan with its folder's path: %v", err)
		}
		_, err := command.Apply{Host: host, Args: arguments.Apply{PlanFile: path}}.Run(t.Context())
		must(t, err)
	})
}

var recordBundle = flag.Bool("record-bundle", false, "write the fixture of the bundle's format")

// The fixture's engine is one that every test machine has.
var engineOfBundle = testenv.Both[:1]

const bundleFixture = "testdata/plans/bundle-1"

func TestABundleOfEveryFormatApplies(t *testing.T) {
	e := engineOfBundle[0]
	fixture, _ := filepath.Abs(bundleFixture)
	if *recordBundle {
		host := hostFor(t, e, `
resource "terraform_data" "a" {}
output "all" { value = templatefile("../shared/text.tpl", { id = terraform_data.a.id }) }`)
		testenv.Write(t, host.Dir, "../shared/text.tpl", "from a file${substr(id, 0, 0)}")
		plan(t, host, arguments.Plan{Bundle: fixture})
	}
	result, _ := command.Apply{Host: command.Host{Dir: t.TempDir(), Engine: e.Path(t), Env: testenv.Env(t)}, Args: arguments.Apply{PlanFile: fixture}}.Run(t.Context())
	wantOutput(t, result, "from a file")
}

func TestAWrongBundleWritesNothingOutside(t *testing.T) {
	entries := entriesOf(t, bundleFixture)
	type object = map[string]any
	first := func(manifest object) object { return manifest["files"].([]any)[0].(object) }
	for cause, edit := range map[string]func(manifest object){
		"leads out":         func(m object) { first(m)["path"] = "../../../escaped" },
		"leads out of":      func(m object) { first(m)["path"] = "/escaped" },
		"one of git's":      func(m object) { first(m)["path"] = ".GIT/hooks/escaped" },
		"its folder":        func(m object) { m["root"] = "../escaped" },
		"out of its folder": func(m object) { m["modules"] = []any{object{"path": "../../../escaped"}} },
		"may not write":     func(m object) { first(m)["path"] = "../link/escaped" },
		"the limit":         func(m object) { first(m)["size"] = 1 << 62 },
		"is damaged":        func(m object) { first(m)["size"] = 1 },
		"has version 2":     func(m object) { m["version"] = 2 },
	} {
		var manifest object
		must(t, json.Unmarshal([]byte(entries["tfrun-bundle.json"]), &manifest))
		edit(manifest)
		var content bytes.Buffer
		w := zip.NewWriter(&content)
		for name, text := range entries {
			entry, _ := w.Create(name)
			if name == "tfrun-bundle.json" {
				must(t, json.NewEncoder(entry).Encode(manifest))
			} else {
				fmt.Fprint(entry, text)
			}
		}
		must(t, w.Close())
		around := t.TempDir()
		host := command.Host{Dir: filepath.Join(around, "a", "b"), Env: testenv.Env(t)}
		testenv.Write(t, host.Dir, "bundle", content.String())
		must(t, os.Symlink("..", filepath.Join(host.Dir, "link")))
		if _, err := (command.Apply{Host: host, Args: arguments.Apply{PlanFile: "bundle"}}).Run(t.Context()); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("want %q: %v", cause, err)
		}
		var names []string
		must(t, fs.WalkDir(os.DirFS(around), ".", func(_ string, entry fs.DirEntry, err error) error {
			names = append(names, entry.Name())
			return err
		}))
		if slices.Contains(names, "escaped") {
			t.Errorf("%s: a file was written", cause)
		}
	}
}
