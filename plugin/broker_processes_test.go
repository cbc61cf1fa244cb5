//go:build unix

package plugin_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/launch"
	"github.com/tfrun-sdk/tfrun/plugin"
)

// oneThing gives a folder whose only object has that value, which is an expression.
func oneThing(t *testing.T, e testenv.Engine, value string) fixture {
	f := newFixture(t, e, fmt.Sprintf(testprovider.Required+`
variable "cloud" {}
provider "test" { cloud = var.cloud }
resource "test_thing" "a" {
  name  = "a"
  value = %s
}`, value))
	e.Run(t, f.Dir, f.Env, "init", "-plugin-dir", providerMirror(t))
	f.Registry.Mirrors = []command.Mirror{{Location: providerMirror(t)}}
	f.Broker = &plugin.Broker{CacheDir: t.TempDir(), Helper: helper}
	return f
}

func TestAProviderThatIsSlowToExitIsWaitedFor(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		f, dir := oneThing(t, e, `"one"`), t.TempDir()
		f.Launch = func(p launch.Process) (launch.Process, error) {
			if p.Role == launch.Provider {
				const slowly = `echo start >>"$0"; "$@"; sleep 0.5; echo exit >>"$0"`
				p.Args = slices.Concat([]string{"-c", slowly, filepath.Join(dir, "lives"), p.Path}, p.Args)
				p.Path = "/bin/sh"
			}
			return p, nil
		}
		_, err := command.Plan{Host: f.Host}.Run(t.Context())
		must(t, err)
		equal(t, "skips", f.events.skips(), []string(nil))
		equal(t, "when the plan returns", written(dir, "lives"), "start\nexit\n")
		_, err = f.apply(t.Context())
		must(t, err)
		equal(t, "after an apply and its own plan", written(dir, "lives"), strings.Repeat("start\nexit\n", 3))
	})
}

func TestOnlyAnEngineThatPrintsASmallPlanIsTuned(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		for _, c := range []struct {
			name, value, users string
			noBroker           bool
			want               []string
		}{
			{name: "small", value: `"one"`, want: []string{"show 400"}},
			{name: "large", value: `format("%2000000s", "")`},
			{name: "the engine starts the providers", value: `"one"`, noBroker: true},
			{name: "the user has chosen", value: `"one"`, users: "50"},
		} {
			f := oneThing(t, e, c.value)
			f.Env = append(f.Env, "GOGC="+c.users)
			if c.noBroker {
				f.Broker = nil
			}
			var mu sync.Mutex
			var changed []string
			f.Launch = func(p launch.Process) (launch.Process, error) {
				mu.Lock()
				defer mu.Unlock()
				if value := environ.Env(p.Env).Get("GOGC"); value != c.users && p.Role != launch.Helper {
					changed = append(changed, append(p.Args, p.Path)[0]+" "+value)
				}
				return p, nil
			}
			_, err := command.Plan{Host: f.Host}.Run(t.Context())
			must(t, err)
			equal(t, c.name, changed, c.want)
		}
	})
}
