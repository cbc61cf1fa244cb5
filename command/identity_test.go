package command_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

const partialHTTP = "terraform {\n  backend \"http\" {\n    retry_max = 0\n  }\n}\nresource \"terraform_data\" \"a\" {}\n"

// tenant returns a host whose state is on the server, under that password.
func tenant(t *testing.T, e testenv.Engine, server *testenv.HTTPBackend, password string) command.Host {
	host := hostFor(t, e, partialHTTP)
	return withPassword(host, server, password)
}

func withPassword(host command.Host, server *testenv.HTTPBackend, password string) command.Host {
	server.Password.Store(password)
	host.InitDefaults.BackendConfig = arguments.BackendConfig{"address=" + server.URL, "lock_address=" + server.URL, "unlock_address=" + server.URL, "username=u", "password=" + password}
	return host
}

func savePlan(t *testing.T, host command.Host) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved.plan")
	plan(t, host, arguments.Plan{Out: path})
	return path
}

func applyFile(t *testing.T, host command.Host, path string) (*command.Result, error) {
	return command.Apply{Host: host, Args: arguments.Apply{PlanFile: path}}.Run(t.Context())
}

func wantKind(t *testing.T, want diags.Kind, err error) {
	t.Helper()
	if diags.KindOf(err) != want {
		t.Errorf("want %q, got %q: %v", want, diags.KindOf(err), err)
	}
}

func TestAPlanIsAppliedOnlyToItsOwnState(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		first, second := testenv.NewHTTPBackend(t), testenv.NewHTTPBackend(t)
		path := savePlan(t, tenant(t, e, first, "first-password"))

		byDefaults := tenant(t, e, second, "second-password")
		byInit := tenant(t, e, second, "second-password")
		plan(t, byInit, arguments.Plan{})
		byInit.InitDefaults.BackendConfig = nil
		byBlock := hostFor(t, e, second.Block()+`resource "terraform_data" "a" {}`)
		for _, host := range []command.Host{byDefaults, byInit, byBlock} {
			_, err := applyFile(t, host, path)
			wantKind(t, diags.KindBackendChanged, err)
		}

		// The plan itself lacks what the backend took from the environment.
		third, fourth := testenv.NewHTTPBackend(t), testenv.NewHTTPBackend(t)
		fromEnv := savePlan(t, hostFor(t, e, partialHTTP, "TF_HTTP_ADDRESS="+third.URL))
		_, err := applyFile(t, hostFor(t, e, partialHTTP, "TF_HTTP_ADDRESS="+fourth.URL), fromEnv)
		wantKind(t, diags.KindBackendChanged, err)
		if len(first.State())+len(second.State())+len(third.State())+len(fourth.State()) > 0 {
			t.Fatal("a state was written")
		}

		_, err = applyFile(t, hostFor(t, e, partialHTTP), path)
		if err != nil || len(first.State()) == 0 {
			t.Errorf("in a checkout that is set up for no state: %v", err)
		}
	})
}

func TestRotatedCredentials(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		host := tenant(t, e, server, "first-password")
		path := savePlan(t, host)

		server.Password.Store("second-password")
		_, err := applyFile(t, host, path)
		wantKind(t, diags.KindUnknown, err) // and nobody holds a lock

		// The plan takes the new password, and its unsaved state takes the one after that.
		server.RefuseWrites.Store(true)
		host = withPassword(host, server, "second-password")
		_, err = applyFile(t, host, path)
		wantKind(t, diags.KindStateNotSaved, err)
		server.RefuseWrites.Store(false)
		host = withPassword(host, server, "third-password")
		_, err = command.PushState{Host: host}.Run(t.Context())
		must(t, err)

		// So does the folder, and a state that an apply by the configuration could not save.
		testenv.Write(t, host.Dir, "more.tf", `resource "terraform_data" "b" {}`)
		server.RefuseWrites.Store(true)
		_, err = tryApply(t, host)
		wantKind(t, diags.KindStateNotSaved, err)
		server.RefuseWrites.Store(false)
		server.Password.Store("fourth-password")
		host.InitDefaults.BackendConfig = nil
		_, err = command.PushState{Host: host, BackendConfig: []string{"password=fourth-password"}}.Run(t.Context())
		must(t, err)
		if got := addresses(t, host); len(got) != 2 {
			t.Errorf("the state has %v", got)
		}
		for _, path := range testenv.Journals(host.Env, "*/*.json*") {
			if strings.Contains(read(t, path), "-password") {
				t.Errorf("%s holds a credential", path)
			}
		}
	})
}

func TestAnUnreachableBackendHoldsNoLock(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		closed := fmt.Sprintf("lock_address = \"http://127.0.0.1:%d\"\n#", testenv.FreePort(t))
		_, err := tryApply(t, hostFor(t, e, strings.Replace(server.Block(), "lock_address", closed, 1)))
		wantKind(t, diags.KindUnknown, err)
	})
}

func TestAPlanDeploysItsOwnModule(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		module := testenv.Dir(t, "resource \"local_file\" \"deployed\" {\n  source = \"${path.module}/payload.txt\"\n  filename = \"${path.root}/deployed.txt\"\n}")
		for _, tag := range []string{"v1", "v2"} {
			testenv.Write(t, module, "payload.txt", tag)
			testenv.Commit(t, module)
			testenv.Git(t, module, "tag", tag)
		}
		call := func(ref string) string {
			return fmt.Sprintf(`module "m" { source = "git::file://%s?ref=%s" }`, module, ref)
		}
		host := hostFor(t, e, call("v1"))
		path := savePlan(t, host)
		testenv.Write(t, host.Dir, "main.tf", call("v2"))
		plan(t, host, arguments.Plan{})
		_, err := applyFile(t, host, path)
		must(t, err)
		if got := read(t, host.Dir, "deployed.txt"); got != "v1" {
			t.Errorf("%s was deployed", got)
		}

		// A branch that has moved since cannot give the plan's files.
		path = savePlan(t, hostFor(t, e, call("main")))
		testenv.Write(t, module, "payload.txt", "v3")
		testenv.Commit(t, module)
		_, err = applyFile(t, hostFor(t, e, call("main")), path)
		wantKind(t, diags.KindStalePlan, err)
	})
}

func TestAPlanIsAppliedWithTheFilesThatItNames(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, `
resource "local_file" "copy" {
  source   = "payload.txt"
  filename = "copy.txt"
  provisioner "local-exec" { command = "sh ${path.module}/scripts/run.sh >> log.txt" }
}`)
		names := []string{"payload.txt", "scripts/run.sh", "copy.txt", "log.txt", "notes.txt"}
		write := func(text string, names ...string) {
			for _, name := range names {
				testenv.Write(t, host.Dir, name, text)
			}
		}
		write("# first", names...)
		path := savePlan(t, host)
		for _, name := range names[:2] {
			write("# edited", name)
			_, err := applyFile(t, host, path)
			wantKind(t, diags.KindStalePlan, err)
			write("# first", name)
		}
		_, err := command.Apply{Host: host, Approve: func(context.Context, *plans.Plan) (bool, error) {
			write("# edited while the approver thought", names[0])
			return true, nil
		}}.Run(t.Context())
		wantKind(t, diags.KindStalePlan, err)

		write("# first", names[0])
		write("# what the apply writes, or does not use", names[2:]...)
		_, err = applyFile(t, host, path)
		must(t, err)
	})
}

func TestAPlansProvidersWinOverThoseThatNobodyChose(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		const mainTF = `resource "null_resource" "a" {}`
		path := savePlan(t, hostFor(t, e, mainTF))

		// By the time of the second job, a newer release has come out.
		mirror := t.TempDir()
		for _, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
			versions, _ := filepath.Glob(filepath.Join(testenv.Mirror(), registry, "hashicorp", "null", "*"))
			for _, version := range []string{filepath.Base(versions[0]), "99.0.0"} {
				must(t, os.CopyFS(filepath.Join(mirror, registry, "hashicorp", "null", version), os.DirFS(versions[0])))
			}
		}
		chosen, automatic := hostFor(t, e, mainTF), hostFor(t, e, mainTF)
		chosen.InitDefaults.PluginDirs, automatic.InitDefaults.PluginDirs = []string{mirror}, []string{mirror}
		_, err := command.Init{Host: chosen}.Run(t.Context())
		must(t, err)
		_, err = applyFile(t, chosen, path)
		wantKind(t, diags.KindStalePlan, err)

		_, err = command.Validate{Host: automatic}.Run(t.Context())
		must(t, err)
		_, err = applyFile(t, automatic, path)
		must(t, err)
	})
}

func TestARunIDStandsForOneRequest(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		server := testenv.NewHTTPBackend(t)
		mainTF := server.Block() + `resource "terraform_data" "a" { input = file("${path.module}/text.txt") }`
		host := hostFor(t, e, mainTF)
		testenv.Write(t, host.Dir, "text.txt", "first")
		deploy := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, RunID: "deploy"}}

		server.SetLock([]byte(`{"ID": "a stranger's"}`))
		_, err := deploy.Run(t.Context())
		wantKind(t, diags.KindStateLocked, err)
		server.SetLock(nil)
		for _, replayed := range []bool{false, true} {
			if result, err := deploy.Run(t.Context()); err != nil || len(result.Completed) != 1 || result.Replayed != replayed {
				t.Fatalf("replayed is %v, want %v: %v", result.Replayed, replayed, err)
			}
		}

		for name, first := range map[string]string{"text.txt": "first", "main.tf": mainTF} {
			testenv.Write(t, host.Dir, name, first+"\n# edited")
			_, err = deploy.Run(t.Context())
			wantKind(t, diags.KindInvalidArguments, err)
			_, err = command.Attach{Host: host, ID: "deploy"}.Run(t.Context())
			must(t, err)
			testenv.Write(t, host.Dir, name, first)
		}
		if runs, _ := (command.Runs{Host: host}).Run(t.Context()); len(runs) != 2 || runs[0].ErrorKind != diags.KindStateLocked {
			t.Errorf("the runs are %+v", runs)
		}
	})
}

func TestCredentialsOfTheEnvironmentAreMasked(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, "resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = \"env\" }\n}",
			"AWS_SECRET_ACCESS_KEY=hidden/key+1", "HTTPS_PROXY=http://me:hidden-pass@127.0.0.1:1", "AWS_REGION=shown-region")
		host.Engine = e.Wrapper(t, "export CLOUDFLARE_API_TOKEN=hidden-by-the-shim")
		var stream strings.Builder
		host.View = views.NewJSON(&stream)
		apply(t, host)
		if text := stream.String(); strings.Contains(text, "hidden") || !strings.Contains(text, "shown-region") {
			t.Errorf("the events are %s", text)
		}
	})
}

const encrypted = `
variable "passphrase" {}
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "${file("${path.module}/salt.txt")}${var.passphrase}"
      iterations = 200000
    }
    method "aes_gcm" "sealed" { keys = key_provider.pbkdf2.key }
    state {
      method   = method.aes_gcm.sealed
      enforced = true
    }
    plan { method = method.aes_gcm.sealed }
  }
}
resource "terraform_data" "a" { input = "in the state" }
`

func encryptedHost(t *testing.T, backend string) command.Host {
	host := hostFor(t, testenv.OpenTofu, backend+encrypted, "TF_VAR_passphrase=long enough for the key provider")
	testenv.Write(t, host.Dir, "salt.txt", "salt")
	return host
}

func TestAnEncryptedStateStaysEncrypted(t *testing.T) {
	t.Parallel()
	server := testenv.NewHTTPBackend(t)
	host := encryptedHost(t, server.Block())
	server.RefuseWrites.Store(true)
	_, err := tryApply(t, host)
	wantKind(t, diags.KindStateNotSaved, err)
	server.RefuseWrites.Store(false)
	_, err = command.PushState{Host: host}.Run(t.Context())
	must(t, err)

	removed, err := command.StateRemove{Host: host, Addresses: []string{"terraform_data.a"}}.Run(t.Context())
	must(t, err)
	before := read(t, removed.StateBefore)
	_, err = command.StatePush{Host: host, State: []byte(before), Force: true}.Run(t.Context())
	if err != nil || strings.Contains(before, "in the state") || len(addresses(t, host)) != 1 {
		t.Errorf("%v, after pushing %s", err, before)
	}
}

func TestAnEncryptedPlanKnowsItsWorkspace(t *testing.T) {
	t.Parallel()
	host := encryptedHost(t, "")
	host.Workspace = "blue"
	path := savePlan(t, host)
	host.Workspace = "green"
	_, err := applyFile(t, host, path)
	wantKind(t, diags.KindWrongWorkspace, err)
	testenv.OpenTofu.Run(t, host.Dir, append(host.Env, "TF_WORKSPACE=blue"), "apply", path)
}
