//go:build servers && linux

package launch_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/launch"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

const secret = "not-for-this-tenant"

var helper string

func TestMain(m *testing.M) {
	helper = plugin.Helper()
	os.Setenv("HOST_VARIABLE", secret)
	m.Run()
}

// watcher keeps what a run has told, and the processes that it has started.
type watcher struct {
	mu      sync.Mutex
	told    strings.Builder
	skipped []string
	started []launch.Process
}

func (w *watcher) Render(_ context.Context, event views.Event) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.told.Write(views.Marshal(event))
	if e, ok := event.(views.BrokerSkipped); ok {
		w.skipped = append(w.skipped, e.Reason)
	}
	return nil
}

func confined(t *testing.T, e testenv.Engine, mainTF string) (command.Host, *watcher) {
	w := &watcher{}
	bubblewrap := &launch.Bubblewrap{Path: testenv.Server(t, "bwrap")}
	return command.Host{
		Dir: testenv.Dir(t, mainTF), RunsDir: t.TempDir(), Engine: e.Path(t), View: w,
		Env:      []string{"PATH=/usr/bin:/bin", "GIVEN=yes", "TFRUN_STATE_DIR=" + t.TempDir(), "TFRUN_CACHE_DIR=" + t.TempDir()},
		Registry: command.Registry{Mirrors: []command.Mirror{{Location: testenv.Mirror()}}, Tokens: map[string]string{"registry.example.com": secret}},
		Broker:   &plugin.Broker{Helper: helper},
		Launch: func(p launch.Process) (launch.Process, error) {
			w.mu.Lock()
			w.started = append(w.started, p)
			w.mu.Unlock()
			return bubblewrap.Launch(p)
		},
	}, w
}

func apply(ctx context.Context, host command.Host) (*command.Result, error) {
	return command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(ctx)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// neighbour returns a file of another tenant.
func neighbour(t *testing.T) string {
	dir := t.TempDir()
	testenv.Write(t, dir, "password", secret)
	return filepath.Join(dir, "password")
}

func TestAConfinedModuleSeesOnlyItsOwn(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		other := neighbour(t)
		home, _ := os.UserHomeDir()
		host, w := confined(t, e, fmt.Sprintf(`
resource "local_file" "own" {
  filename = "own.txt"
  content  = "own"
}
resource "terraform_data" "look" {
  provisioner "local-exec" {
    command = <<-END
      { cat %[1]s link /proc/%[3]d/environ /proc/*/environ /proc/%[3]d/root%[1]s; env; } > seen 2>&1
      ls -A %[2]s | grep -vx .cache > in-home
      cat /proc/*/cmdline > processes
      echo "$GIVEN" > $HOME/given && cp $HOME/given given
      touch %[4]s/altered /usr/lib/altered || true
    END
  }
}
output "by_file" { value = [for path in [%[1]q, "link", "/proc/%[3]d/environ"] : try(file(path), "unseen")] }
`, other, home, os.Getpid(), testenv.Mirror()))
		must(t, os.Symlink(other, filepath.Join(host.Dir, "link")))

		// The same module sees it all when nothing confines it.
		plain := command.Host{Dir: testenv.Dir(t, fmt.Sprintf(`output "seen" { value = file(%q) }`, other)), Engine: host.Engine, Env: testenv.Env(t)}
		if result, err := apply(t.Context(), plain); err != nil || !strings.Contains(fmt.Sprint(result.Outputs), secret) {
			t.Fatalf("%v, %v", result.Outputs, err)
		}

		result, err := apply(t.Context(), host)
		must(t, err)
		var outputs struct {
			ByFile []string `json:"by_file"`
		}
		must(t, result.Outputs.Decode(&outputs))
		read := func(name string) string {
			text, err := os.ReadFile(filepath.Join(host.Dir, name))
			must(t, err)
			return string(text)
		}
		if seen := read("seen"); strings.Contains(seen, secret) || strings.Contains(seen, "TFRUN_STATE_DIR") || !strings.Contains(seen, "GIVEN=yes") {
			t.Errorf("the provisioner saw:\n%s", seen)
		}
		if !slices.Equal(outputs.ByFile, []string{"unseen", "unseen", "unseen"}) || read("in-home") != "" || strings.Contains(read("processes"), os.Args[0]) {
			t.Errorf("by file %q, in the home %q, processes %q", outputs.ByFile, read("in-home"), read("processes"))
		}
		if read("given") != "yes\n" || read("own.txt") != "own" || files.Exists(testenv.Mirror()+"/altered") || files.Exists("/usr/lib/altered") {
			t.Error("it must write its own folder and home, and nothing else")
		}
		for _, role := range []launch.Role{launch.Engine, launch.Provider, launch.Helper} {
			if !slices.ContainsFunc(w.started, func(p launch.Process) bool { return p.Role == role }) {
				t.Errorf("the hook started no %s", role)
			}
		}
		if w.skipped != nil {
			t.Errorf("the broker was skipped: %q", w.skipped)
		}
	})
}

func TestAConfinedProviderSeesOnlyItsOwn(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		other := neighbour(t)
		host, w := confined(t, e, `
variable "path" {}
data "local_file" "look" { filename = var.path }
output "seen" { value = data.local_file.look.content }`)
		must(t, os.Symlink(other, filepath.Join(host.Dir, "link")))
		look := func(path string) (string, error) {
			result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, Vars: arguments.Vars{arguments.Value("path", path)}}}.Run(t.Context())
			return fmt.Sprint(result.Outputs), err
		}
		if seen, err := look("/proc/self/environ"); err != nil || !strings.Contains(seen, "GIVEN=yes") || strings.Contains(seen, "HOST_VARIABLE") || strings.Contains(seen, "TF_TOKEN") {
			t.Errorf("its environment: %s, %v", seen, err)
		}
		for _, broker := range []command.ProviderSource{host.Broker, nil} {
			host.Broker = broker
			for _, path := range []string{other, "link"} {
				if seen, err := look(path); err == nil || !strings.Contains(err.Error(), "no such file") {
					t.Errorf("%s: %s, %v", path, seen, err)
				}
			}
		}
		if strings.Contains(w.told.String(), secret) {
			t.Error("the view got the secret")
		}
	})
}

// tfrun itself is not confined, so a link must not make it read or write for the module.
func TestTheHostFollowsNoLinkOut(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		for _, name := range []string{
			"other.tf", "terraform.tfvars", "terraform.tfstate", "terraform.tfstate.backup", ".terraform", ".terraform.lock.hcl",
			".terraform-version", "tfrun.json", "saved.tfplan", ".terraform/environment", ".terraform/terraform.tfstate",
		} {
			other := neighbour(t)
			must(t, os.Chmod(other, 0o644))
			host, w := confined(t, e, `resource "terraform_data" "a" {}`)
			host.Engine = filepath.Base(host.Engine)
			host.Env = append(host.Env, "PATH="+filepath.Dir(e.Path(t)))
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(host.Dir, name)), 0o700))
			must(t, os.Symlink(other, filepath.Join(host.Dir, name)))
			_, planErr := command.Plan{Host: host, Args: arguments.Plan{Out: "saved.tfplan"}}.Run(t.Context())
			_, applyErr := apply(t.Context(), host)
			state, _ := command.State{Host: host}.Pull(t.Context())
			after, _ := os.ReadFile(other)
			info, _ := os.Stat(other)
			if told := fmt.Sprint(planErr, applyErr, string(state), w.told.String()); strings.Contains(told, secret) || string(after) != secret || info.Mode() != 0o644 {
				t.Errorf("%s: the neighbour's file is %q with mode %s, and the run told %s", name, after, info.Mode(), told)
			}
		}
	})
}

func TestWithoutConfinementNothingRuns(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		for _, program := range []string{"/no/such/bwrap", "/bin/false"} {
			host, _ := confined(t, e, `resource "terraform_data" "a" {}`)
			host.Launch = (&launch.Bubblewrap{Path: program}).Launch
			if _, err := apply(t.Context(), host); !errors.Is(err, launch.ErrUnavailable) || files.Exists(filepath.Join(host.Dir, "terraform.tfstate")) {
				t.Errorf("%s: %v", program, err)
			}
		}
		host, _ := confined(t, e, fmt.Sprintf("terraform {\n backend \"local\" { path = %q }\n}", neighbour(t)+".tfstate"))
		if _, err := apply(t.Context(), host); err == nil || !strings.Contains(err.Error(), "The state is outside") {
			t.Errorf("a state that would be lost: %v", err)
		}
	})
}

const gated = `
resource "random_id" "first" { byte_length = 8 }
resource "terraform_data" "second" {
  input = random_id.first.hex
  provisioner "local-exec" { command = "echo ${self.input} > first; mv first waiting; while [ ! -e go ]; do sleep 0.05; done" }
}
output "first" { value = random_id.first.hex }`

// engineIn finds the confined engine that works in dir.
func engineIn(dir string) int {
	links, _ := filepath.Glob("/proc/*/cwd")
	for _, link := range links {
		var pid int
		_, _ = fmt.Sscanf(link, "/proc/%d", &pid)
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if cwd, _ := os.Readlink(link); cwd == dir && strings.Contains(string(line), "\x00apply\x00") {
			return pid
		}
	}
	return 0
}

func TestAConfinedApplyIsCancelledAndRecovered(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		for _, how := range []string{"cancel", "kill"} {
			host, _ := confined(t, e, gated)
			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan *command.Result)
			go func() {
				result, _ := apply(ctx, host)
				ended <- result
			}()
			testenv.Eventually(t, "the gate", func() bool { return files.Exists(filepath.Join(host.Dir, "waiting")) })
			if pid := engineIn(host.Dir); how == "kill" && pid > 0 {
				must(t, syscall.Kill(pid, syscall.SIGKILL))
			} else {
				cancel()
			}
			result := <-ended
			cancel()
			if killed := result.Errors.EngineKilled != nil; killed != (how == "kill") || !killed && result.Status != views.Cancelled {
				t.Fatalf("%s: %s, %v", how, result.Status, result.Err())
			}
			first, _ := os.ReadFile(filepath.Join(host.Dir, "waiting"))
			testenv.Write(t, host.Dir, "go", "")
			_, err := command.Recover{Host: host}.Run(t.Context())
			must(t, err)
			result, err = apply(t.Context(), host)
			if err != nil || !strings.Contains(fmt.Sprint(result.Outputs), strings.TrimSpace(string(first))) {
				t.Errorf("%s: the first object was %s, and is now %v: %v", how, first, result.Outputs, err)
			}
		}
	})
}

func TestATenantsReadyProvidersCanBeDropped(t *testing.T) {
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		broker := &plugin.Broker{MaxReady: 4}
		defer broker.Close()
		var dirs []string
		for range 2 {
			host, _ := confined(t, e, `resource "random_id" "a" { byte_length = 1 }`)
			host.Broker = broker
			_, err := command.Plan{Host: host}.Run(t.Context())
			must(t, err)
			testenv.Eventually(t, "a ready provider", func() bool { return hasProcess(host.Dir) })
			dirs = append(dirs, host.Dir)
		}
		broker.Drop(dirs[0])
		testenv.Eventually(t, "the tenant's providers to end", func() bool { return !hasProcess(dirs[0]) })
		if !hasProcess(dirs[1]) {
			t.Error("the neighbour's providers were dropped too")
		}
	})
}

func hasProcess(dir string) bool {
	links, _ := filepath.Glob("/proc/*/cwd")
	return slices.ContainsFunc(links, func(link string) bool {
		cwd, _ := os.Readlink(link)
		return cwd == dir
	})
}
