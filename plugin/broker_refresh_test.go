//go:build unix

package plugin_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

// In estate, "follower" takes a value from "leader" that only a read can change.
const estate = testprovider.Required + `
variable "cloud" {}
provider "test" { cloud = var.cloud }
resource "test_thing" "leader" {
  name   = "leader"
  value  = "one"
  secret = "first-secret"
  lifecycle { ignore_changes = [value] }
}
resource "test_thing" "follower" {
  name  = "follower"
  value = test_thing.leader.value
}
resource "test_thing" "item" {
  for_each = toset(["a", "b \"2\"", "c"])
  name     = each.key
  value    = each.key == "a" ? "old" : "same"
  secret   = sha512("a long text is compared by its digest")
}
`

// applied is an estate that the plain engine has applied. Each case starts from a copy.
type applied struct {
	engine   testenv.Engine
	original fixture
	broker   *plugin.Broker
}

func applyEstate(t *testing.T, e testenv.Engine, version string) applied {
	f := newFixture(t, e, estate)
	testenv.Write(t, f.Dir, "version_override.tf", strings.Replace(testprovider.Required, `" }`, `", version = "`+version+`" }`, 1))
	e.Run(t, f.Dir, f.Env, "init", "-plugin-dir", providerMirror(t))
	e.Run(t, f.Dir, f.Env, "apply", "-auto-approve")
	return applied{e, f, &plugin.Broker{CacheDir: t.TempDir(), Helper: helper}}
}

// edited returns a copy with each old text of the configuration replaced by a new one.
func (a applied) edited(t *testing.T, oldAndNew ...string) fixture {
	f := newFixture(t, a.engine, "")
	must(t, os.Remove(filepath.Join(f.Dir, "main.tf")))
	must(t, os.CopyFS(f.Dir, os.DirFS(a.original.Dir)))
	must(t, os.CopyFS(string(f.cloud), os.DirFS(string(a.original.cloud))))
	testenv.Write(t, f.Dir, "main.tf", strings.NewReplacer(oldAndNew...).Replace(estate))
	f.Env = append(f.Env, testprovider.EnvCalls+"="+filepath.Join(f.Dir, "calls"))
	f.Broker = a.broker
	return f
}

// reported lists the addresses that the events say were refreshed.
func (r *recorder) reported() (all []string) {
	for _, event := range r.events {
		if e, ok := event.(views.Progress); ok && e.Phase == views.PhaseRefresh && e.Stage == views.StageStart {
			all = append(all, e.Resource.Address)
		}
	}
	slices.Sort(all)
	return all
}

func changesOf(plan *plans.Plan) (all []string) {
	for _, c := range plan.Changes {
		all = append(all, fmt.Sprint(c.Address, " ", c.Action, " ", c.Before, " ", c.After))
	}
	return all
}

func summariesOf(result *command.Result) (all []string) {
	for _, d := range result.Diagnostics {
		all = append(all, d.Summary)
	}
	return all
}

type refreshCase struct {
	name    string
	edit    []string
	drift   map[string]string
	gone    string
	env     string
	replace []string
	// read lists what the final plan reads, and calls counts the reads of all passes.
	read  []string
	calls int
	// everywhere runs it on the old engines too, and on protocol 5.
	everywhere bool
}

const itemA, itemB, itemC = `test_thing.item["a"]`, `test_thing.item["b \"2\""]`, `test_thing.item["c"]`

func refreshCases() []refreshCase {
	const more = `provider "test" {`
	return []refreshCase{{
		name: "an edit to an object that has drifted", everywhere: true,
		edit: []string{`"old"`, `"new"`}, drift: map[string]string{"a": "drifted"},
		read: []string{itemA}, calls: 1,
	}, {
		name: "an edit to one that is gone",
		edit: []string{`"old"`, `"new"`}, gone: "a",
		read: []string{itemA}, calls: 1,
	}, {
		name: "a refreshed value that changes another",
		edit: []string{"first-secret", "other-secret"}, drift: map[string]string{"leader": "two", "follower": "drifted"},
		read: []string{"test_thing.follower", "test_thing.leader"}, calls: 3,
	}, {
		name: "an edit to an object whose input has drifted",
		edit: []string{`name  = "follower"`, "name = \"follower\"\nsecret = \"new-secret\""}, drift: map[string]string{"leader": "two", "follower": "two"},
		read: []string{"test_thing.follower", "test_thing.leader"}, calls: 2,
	}, {
		name: "a new object that takes one instance's value through a local",
		edit: []string{more, "locals { c = test_thing.item[\"c\"].region }\nresource \"test_widget\" \"new\" {\n name = \"new\"\n value = local.c\n}\n" + more},
		read: []string{itemC}, calls: 1,
	}, {
		name: "a removal and a replacement",
		edit: []string{`, "c"]`, `]`}, replace: []string{itemB}, drift: map[string]string{"c": "drifted", `b "2"`: "drifted"},
		read: []string{itemB, itemC}, calls: 2,
	}, {
		name:  "an import",
		edit:  []string{more, "import {\n to = test_widget.new\n id = \"new\"\n}\nresource \"test_widget\" \"new\" { name = \"new\" }\n" + more},
		drift: map[string]string{"new": "found"},
		read:  []string{"test_widget.new"}, calls: 1,
	}, {
		name: "a move to another type",
		edit: []string{`"test_thing" "follower"`, `"test_widget" "follower"`, more, "moved {\n from = test_thing.follower\n to = test_widget.follower\n}\n" + more},
		read: []string{"test_widget.follower"}, calls: 1,
	}, {
		name: "an upgraded schema", env: testprovider.EnvUpgraded + "=1",
		read: []string{"test_thing.follower", itemA, itemB, itemC, "test_thing.leader"}, calls: 5,
	}}
}

// run compares with a full refresh the plain way. All the drift of a case is in objects that must be read.
func (c refreshCase) run(t *testing.T, a applied) {
	f := a.edited(t, c.edit...)
	if c.env != "" {
		f.Env = append(f.Env, c.env)
	}
	for name, value := range c.drift {
		must(t, f.cloud.Put(name, value))
	}
	if c.gone != "" {
		must(t, f.cloud.Remove(c.gone))
	}
	args := arguments.Plan{Out: "saved", Operation: arguments.Operation{MinimalRefresh: true, Replace: c.replace}}
	minimal, err := command.Plan{Host: f.Host, Args: args}.Run(t.Context())
	must(t, err)
	equal(t, "diagnostics", summariesOf(minimal), []string(nil))
	equal(t, "reported as read", f.events.reported(), c.read)
	equal(t, "reads", strings.Count(written(f.Dir, "calls"), " ReadResource\n"), c.calls)
	equal(t, "unchecked", minimal.Unchecked, 5-len(slices.DeleteFunc(slices.Clone(c.read), func(a string) bool { return a == "test_widget.new" })))

	f.Broker = nil
	full, err := command.Plan{Host: f.Host, Args: arguments.Plan{Operation: arguments.Operation{Replace: c.replace}}}.Run(t.Context())
	must(t, err)
	equal(t, "changes", changesOf(minimal.Plan), changesOf(full.Plan))
	a.engine.Run(t, f.Dir, f.Env, "apply", "saved")
	a.engine.Run(t, f.Dir, f.Env, "plan", "-detailed-exitcode")
}

func TestMinimalRefresh(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.FullOr(testenv.Engines, testenv.Terraform), func(t *testing.T, e testenv.Engine) {
		current := slices.Contains(testenv.Both, e)
		version := testprovider.Protocol5
		if current {
			version = testprovider.Protocol6
		}
		a := applyEstate(t, e, version)
		for _, c := range refreshCases() {
			if current || c.everywhere {
				t.Run(c.name, func(t *testing.T) { c.run(t, a) })
			}
		}
		if current {
			t.Run("calls nothing clean that it did not read", func(t *testing.T) { callsNothingClean(t, a) })
			t.Run("refreshes everything when it must", func(t *testing.T) { refreshesEverything(t, a) })
		}
	})
}

func callsNothingClean(t *testing.T, a applied) {
	f := a.edited(t)
	must(t, f.cloud.Put("c", "drifted"))
	var screen bytes.Buffer
	f.View = views.NewHuman(&screen)
	minimal := arguments.Operation{MinimalRefresh: true}
	planned, err := command.Plan{Host: f.Host, Args: arguments.Plan{Out: "saved", Operation: minimal}}.Run(t.Context())
	must(t, err)
	if text := screen.String(); !strings.Contains(text, "5 objects not checked for drift") || strings.Contains(text, "Refreshing") {
		t.Errorf("the view showed:\n%s", text)
	}
	shown, err := command.Show{Host: f.Host, Args: arguments.Show{Path: "saved"}}.Run(t.Context())
	must(t, err)
	done, err := command.Apply{Host: f.Host, Args: arguments.Apply{AutoApprove: true, Operation: minimal}}.Run(t.Context())
	must(t, err)
	attached, err := command.Attach{Host: f.Host, ID: done.RunID}.Run(t.Context())
	must(t, err)
	for _, result := range []*command.Result{planned, shown, done, attached} {
		equal(t, result.Operation, fmt.Sprint(result.Verdict, " ", result.Unchecked), "unchecked 5")
	}
	equal(t, "reads", strings.Count(written(f.Dir, "calls"), " ReadResource\n"), 0)
}

func refreshesEverything(t *testing.T, a applied) {
	withoutBroker := a.edited(t)
	withoutBroker.Broker = nil
	// The condition holds only once the leader has been read.
	failsUnread := a.edited(t, "value = test_thing.leader.value", `value = "one"
  lifecycle {
    precondition {
      condition     = test_thing.leader.value == "two"
      error_message = "Not yet."
    }
  }`)
	for _, f := range []fixture{withoutBroker, failsUnread} {
		must(t, f.cloud.Put("leader", "two"))
		result, err := command.Plan{Host: f.Host, Args: arguments.Plan{Operation: arguments.Operation{MinimalRefresh: true}}}.Run(t.Context())
		must(t, err)
		equal(t, "diagnostics", summariesOf(result), []string{"Everything is refreshed"})
		equal(t, "read, unchecked and drifted", []int{len(f.events.reported()), result.Unchecked, len(result.Plan.Drift)}, []int{5, 0, 1})
	}
}
