//go:build unix

package clicmd_test

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/views"
)

const databasePassword = "correct-horse-battery"

// repository is a checkout of testdata/cases/repository, which has nine roots.
type repository struct {
	folder
	cloud testprovider.Cloud
}

func newRepository(t *testing.T, e testenv.Engine, mirror string) repository {
	cloud := testprovider.Cloud(t.TempDir())
	env := testenv.Env(t, "TFRUN_ENGINE="+e.Path(t), testprovider.EnvCloud+"="+string(cloud),
		"TF_CLI_ARGS_init=-plugin-dir="+mirror, "TFRUN_SECRET_DATABASE="+databasePassword)
	r := repository{folder{t, testenv.Case(t, "repository"), env}, cloud}
	r.git("init", "--initial-branch=main")
	return r
}

func (r repository) git(args ...string) {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir = r.dir
	cmd.Env = r.env
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

// all runs a subcommand of `tfrun all`, and returns each root's result by its name.
func (r repository) all(wantStatus int, args ...string) map[string]views.RootResult {
	r.t.Helper()
	stream, status := r.run(slices.Concat([]string{"all"}, args, []string{"-json"})...)
	if _, err := streamtest.Check(stream); err != nil || status != wantStatus {
		r.t.Fatalf("all %v: exit status %d, want %d; %v\n%s", args, status, wantStatus, err, stream)
	}
	if strings.Contains(stream, databasePassword) {
		r.t.Errorf("all %v shows the secret:\n%s", args, stream)
	}
	var last struct {
		Result struct{ Roots []views.RootResult }
	}
	lines := strings.Split(strings.TrimSpace(stream), "\n")
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &last); err != nil {
		r.t.Fatal(err)
	}
	roots := map[string]views.RootResult{}
	for _, root := range last.Result.Roots {
		roots[root.Name] = root
	}
	return roots
}

// expect takes each outcome with the names of its roots.
func (r repository) expect(roots map[string]views.RootResult, want map[string]string) {
	r.t.Helper()
	got := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(roots)) {
		got[roots[name].Outcome()] = strings.TrimSpace(got[roots[name].Outcome()] + " " + name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Fatalf("the outcomes differ (-want +got):\n%s", diff)
	}
}

func (r repository) objects() (names []string) {
	paths, _ := filepath.Glob(filepath.Join(string(r.cloud), "object.*"))
	for _, path := range paths {
		names = append(names, strings.TrimPrefix(filepath.Base(path), "object."))
	}
	return names
}

func (r repository) read(name string) string {
	r.t.Helper()
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	r.must(err)
	return string(text)
}

func (r repository) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// signalWhileCreating starts a command, and signals it while it creates an object.
func (r repository) signalWhileCreating(object string, signal syscall.Signal, args ...string) *exec.Cmd {
	r.must(r.cloud.Stall(testprovider.Create, object))
	host := r.command(args...)
	host.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	r.must(host.Start())
	testenv.Eventually(r.t, "the creation of "+object, func() bool {
		_, err := os.Stat(filepath.Join(string(r.cloud), "stalled.create."+object))
		return err == nil
	})
	r.must(syscall.Kill(-host.Process.Pid, signal))
	_ = host.Wait() // it has failed, as it should
	r.must(r.cloud.Heal(testprovider.Create, object))
	return host
}

// forbidCreatingAgain makes a second creation of each present object fail.
func (r repository) forbidCreatingAgain() {
	for _, name := range r.objects() {
		r.must(r.cloud.Fail(testprovider.Create, name, "it was created twice"))
	}
}

const everyRoot = "apps/api@prod apps/api@staging apps/web audit cache database dns monitoring network"

func TestARepositoryFromNothingToDestroy(t *testing.T) {
	t.Parallel()
	mirror := t.TempDir()
	if err := testprovider.Build(t.Context(), mirror); err != nil {
		t.Fatal(err)
	}
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		r := newRepository(t, e, mirror)
		reports := t.TempDir()
		comment, page := filepath.Join(reports, "comment.md"), filepath.Join(reports, "report.html")

		planned := r.all(2, "plan", "-detailed-exitcode", "-markdown-into="+comment, "-html-into="+page)
		r.expect(planned, map[string]string{"planned": "audit dns monitoring network", "provisional": "apps/api@prod apps/api@staging apps/web cache database"})
		if dir := planned["apps/api@prod"].Dir; dir != "apps/api" || len(r.objects()) > 0 {
			t.Errorf("the variant's dir is %q, and the plan made %v", dir, r.objects())
		}
		for _, path := range []string{comment, page} {
			text, err := os.ReadFile(path)
			r.must(err)
			if report := string(text); !strings.Contains(report, "(known after network is applied) in north") || strings.Contains(report, "placeholder") || !strings.Contains(report, "provisional") || strings.Contains(report, databasePassword) {
				t.Errorf("%s lacks the provisional plan, or has the secret:\n%s", path, report)
			}
		}

		// A kill leaves one engine to finish by itself, and a Ctrl-C stops another.
		apply := []string{"apply", "-auto-approve", "-run-id=first"}
		r.signalWhileCreating("subnet-1", syscall.SIGKILL, append([]string{"all"}, apply...)...)
		testenv.Eventually(t, "the engine to go on", func() bool { return slices.Contains(r.objects(), "subnet-1") })
		r.forbidCreatingAgain()
		if status := r.signalWhileCreating("database", syscall.SIGINT, append([]string{"all"}, apply...)...).ProcessState.ExitCode(); status != 1 {
			t.Errorf("the cancelled command's exit status is %d", status)
		}
		r.forbidCreatingAgain()
		r.expect(r.all(0, apply...), map[string]string{"applied": everyRoot})
		if got, _ := r.cloud.Get("shop-web"); len(r.objects()) != 11 || !strings.Contains(got, databasePassword) {
			t.Fatalf("the cloud has %v, and the web service has %q", r.objects(), got)
		}
		r.expect(r.all(1, append(apply, "-var=zone=south")...), map[string]string{"skipped": everyRoot})
		e.Run(t, filepath.Join(r.dir, "cache"), r.env, "plan", "-detailed-exitcode")

		testenv.Write(t, r.dir, ".gitignore", ".terraform\n*.tfstate*\n")
		r.git("add", ".")
		r.git("commit", "--message=first")
		r.expect(r.all(0, "plan", "-changed-since=main", "-detailed-exitcode"), map[string]string{})
		testenv.Write(t, r.dir, "modules/service/main.tf", strings.Replace(r.read("modules/service/main.tf"), `release = "1"`, `release = "2"`, 1))
		saved := filepath.Join(reports, "plans")
		r.expect(r.all(0, "plan", "-changed-since=main", "-out-dir="+saved, "-markdown-into="+comment),
			map[string]string{"planned": "apps/api@prod apps/api@staging apps/web", "unchanged": "monitoring"})
		if text, _ := os.ReadFile(comment); !strings.Contains(string(text), `"1" -> "2"`) || strings.Contains(string(text), databasePassword) {
			t.Errorf("the comment lacks the change, or has the secret:\n%s", text)
		}
		r.expect(r.all(0, "apply", saved), map[string]string{"applied": "apps/api@prod apps/api@staging apps/web", "unchanged": "monitoring"})
		if got, _ := r.cloud.Get("shop-api-prod"); !strings.Contains(got, `"release":"2","size":"3"`) {
			t.Errorf("the service has %q", got)
		}

		// A root that cannot go keeps those that it depends on.
		r.must(r.cloud.Fail(testprovider.Delete, "shop-web", "it is in use"))
		r.expect(r.all(1, "destroy", "-auto-approve"), map[string]string{
			"destroyed": "apps/api@prod apps/api@staging audit cache dns monitoring", "failed": "apps/web", "skipped": "database network",
		})
		r.must(r.cloud.Heal(testprovider.Delete, "shop-web"))
		destroy := r.command("all", "destroy", "apps/web", "database", "network")
		destroy.Stdin = strings.NewReader("yes\n")
		out, err := destroy.CombinedOutput()
		if text := string(out); err != nil || strings.Count(text, "Enter a value") != 1 || strings.Contains(text, databasePassword) || len(r.objects()) > 0 {
			t.Errorf("%v, and the cloud has %v:\n%s", err, r.objects(), text)
		}
	})
}
