//go:build unix

package plugin_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/clicmd"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

const (
	secret     = "hunter2-hunter2"
	withSecret = `
variable "token" { default = "` + secret + `" }
resource "terraform_data" "a" { triggers_replace = sensitive(var.token) }
output "token" {
  value     = var.token
  sensitive = true
}`
)

func self(t *testing.T) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

func written(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

func gone(t *testing.T, dir string) {
	t.Helper()
	if pid, err := strconv.Atoi(written(dir, "pid")); err == nil && syscall.Kill(pid, 0) == nil {
		t.Error("the plugin is still running")
	}
}

func TestViewPluginGetsWhatAViewGets(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		f, dir := newFixture(t, e, withSecret), t.TempDir()
		view, err := plugin.OpenView(plugin.ViewOptions{Path: self(t), Dir: dir, Env: []string{envMode + "=record"}, Timeout: time.Minute})
		must(t, err)
		f.View, f.ViewTimeout = views.Multi(f.events, view), time.Minute
		args := arguments.Apply{AutoApprove: true, Vars: arguments.Vars{arguments.Secret("token", secret)}}
		for range 2 {
			result, err := command.Apply{Host: f.Host, Args: args}.Run(t.Context())
			must(t, err)
			equal(t, "diagnostics", len(result.Diagnostics), 0)
		}
		must(t, view.Close())
		must(t, view.Close())
		gone(t, dir)

		var want strings.Builder
		for _, event := range f.events.events {
			want.WriteString(describe(event))
		}
		equal(t, "events", written(dir, "events"), want.String())
		if diffs := written(dir, "diffs"); !strings.Contains(diffs, "terraform_data.a will be created") || strings.Contains(diffs+want.String(), secret) {
			t.Errorf("the diff is missing, or the secret got out:\n%s", diffs)
		}
		equal(t, "closed", written(dir, "closed"), "yes")
		for entry := range strings.Lines(written(dir, "env")) {
			if !strings.HasPrefix(entry, "PLUGIN_") && !strings.HasPrefix(entry, "TFRUN_") {
				t.Errorf("it inherited %s", entry)
			}
		}
	})
}

func TestViewPluginThatMisbehavesCostsAWarning(t *testing.T) {
	t.Parallel()
	script := func(text string) plugin.ViewOptions {
		return plugin.ViewOptions{Path: "/bin/sh", Args: []string{"-c", text}, Env: []string{"PATH=" + os.Getenv("PATH")}}
	}
	for name, c := range map[string]struct {
		options plugin.ViewOptions
		warning string
	}{
		"panic":           {warning: `it exited, saying "panic: told to"`},
		"exit":            {warning: "it exited"},
		"fail":            {warning: "the disk is full"},
		"hang":            {warning: "kept the run waiting"},
		"crawl":           {warning: "kept the run waiting"},
		"no handshake":    {script("exec sleep 600"), "kept the run waiting"},
		"no plugin":       {script("echo usage: >&2"), `did not start as a view plugin of protocol 1`},
		"another version": {script("echo '1|2|unix|s|grpc'; exec sleep 600"), "incompatible API version"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, options := newFixture(t, testenv.Terraform, withSecret), c.options
			if options.Path == "" {
				options = plugin.ViewOptions{Path: self(t), Env: []string{envMode + "=" + name}}
			}
			if options.Dir, options.Timeout = t.TempDir(), time.Minute; strings.Contains(c.warning, "waiting") {
				options.Timeout = time.Second
			}
			view, err := plugin.OpenView(options)
			must(t, err)
			f.View, f.ViewTimeout = view, time.Minute
			result, err := f.apply(t.Context())
			must(t, err)
			if len(result.Diagnostics) != 1 || !strings.Contains(result.Diagnostics[0].Detail, c.warning) || len(result.Completed) != 1 {
				t.Errorf("got %v, after %v", result.Diagnostics, result.Completed)
			}
			must(t, view.Close())
			gone(t, options.Dir)
		})
	}
}

// The command line gives a plugin five seconds to start, so this test does not share the processors with the others.
func TestViewFlag(t *testing.T) {
	run := func(t *testing.T, mode string, args ...string) (dir string, status int, stderr string) {
		f := newFixture(t, testenv.OpenTofu, withSecret)
		f.Env = append(f.Env, envMode+"="+mode, "TFRUN_VIEW_ENV=CHANNEL, OTHER", "CHANNEL=ops", "AWS_SECRET_ACCESS_KEY="+secret)
		must(t, os.Symlink(self(t), filepath.Join(f.Dir, "view")))
		var errOut bytes.Buffer
		apply, _ := clicmd.Commands(clicmd.Config{Host: f.Host, Stdout: new(bytes.Buffer), Stderr: &errOut})["apply"]()
		return f.Dir, apply.Run(append(args, "-auto-approve")), errOut.String()
	}
	t.Run("grants little and shows no secret", func(t *testing.T) {
		dir, status, stderr := run(t, "record", "-view=view", "-show-sensitive")
		env, got := written(dir, "env"), written(dir, "events")+written(dir, "diffs")
		if status != 0 || stderr != "" || !strings.Contains(env, "CHANNEL") || strings.Contains(env, "AWS") || !strings.Contains(got, "views.Finished") || strings.Contains(got, secret) {
			t.Errorf("exit status %d\n%s\n%s\n%s", status, stderr, env, got)
		}
		gone(t, dir)
	})
	t.Run("warns of each that fails at the very end", func(t *testing.T) {
		if _, status, stderr := run(t, "fail to close", "-view=view", "-view", "./view"); status != 0 || strings.Count(stderr, "the disk is full") != 2 {
			t.Errorf("exit status %d\n%s", status, stderr)
		}
	})
	t.Run("refuses a path that is no program", func(t *testing.T) {
		for _, path := range []string{"absent", "main.tf", "."} {
			if dir, status, stderr := run(t, "", "-view="+path); status != 1 || !strings.Contains(stderr, "Cannot use -view") || written(dir, "terraform.tfstate") != "" {
				t.Errorf("%s: exit status %d\n%s", path, status, stderr)
			}
		}
	})
}
