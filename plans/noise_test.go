package plans_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestAPlanTakesNoiseRules(t *testing.T) {
	t.Parallel()
	cloud := testprovider.Cloud(t.TempDir())
	dir := testenv.Dir(t, fmt.Sprintf(`%s
		provider "test" { cloud = %q }
		resource "test_thing" "it" {
		  name  = "it"
		  value = "v"
		  lifecycle { ignore_changes = [value] }
		}`, testprovider.Required, cloud))
	host := command.Host{Dir: dir, Env: testenv.Env(t), Engine: testenv.OpenTofu.Path(t), Providers: plugin.Providers{testprovider.Address: plugin.Framework(testprovider.New)}}
	_, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
	if err := errors.Join(err, cloud.Put("it", "other")); err != nil {
		t.Fatal(err)
	}
	const finding = `[{"address":"test_thing.it","action":"update","attributes":["value"]}]`
	// A run that is named again is replayed from its journal, and keeps its verdict.
	for _, c := range [][3]string{
		{"", `"verdict":"drift","drift":` + finding, "Verdict: drift"},
		{"-run-id=a -noise=test_*:value", `"verdict":"clean","noise":` + finding, "Verdict: clean"},
		{"-run-id=a -noise=test_*:value", `"verdict":"clean","noise":` + finding, "Verdict: clean"},
	} {
		var stream, human strings.Builder
		host.View = views.Multi(views.NewJSON(&stream), views.NewHuman(&human))
		args, problems := arguments.ParsePlan(strings.Fields(c[0]))
		_, err := command.Plan{Host: host, Args: args}.Run(t.Context())
		_, invalid := streamtest.Check(stream.String())
		if err := errors.Join(problems.Err(), err, invalid); err != nil || !strings.Contains(stream.String(), c[1]) || !strings.Contains(human.String(), c[2]) {
			t.Errorf("%s: %v\n%s%s", c[0], err, &stream, &human)
		}
	}
	if _, problems := arguments.ParsePlan([]string{"-noise=aws_*:"}); !problems.HasErrors() {
		t.Error("a rule with no attribute is accepted")
	}
}

// Each case is a table t.a, whose attribute x has drifted, and a t.b that refers to it. aws_test.go has the real thing.
func TestWhatIsNobodysChange(t *testing.T) {
	const own = `{"id": "b", "table": "a", "to": "10.0.0.0/8", "via": "gw", "port": 443}`
	for _, c := range []struct {
		name, before, after, expression, planned string
		want                                     plans.Verdict
	}{
		{"an own route", `[]`, `[{"to": "10.0.0.0/8", "via": "gw", "other": ""}]`, ``, ``, "clean"},
		{"a route by hand", `[]`, `[{"to": "0.0.0.0/0", "via": "gw"}]`, ``, ``, "drift"},
		{"an own route beside configured ones", `[{"to": "x"}]`, `[{"to": "10.0.0.0/8"}, {"to": "x"}]`, `[{}]`, ``, "clean"},
		{"a range added to an own rule", `[]`, `[{"port": 443, "ranges": ["10.0.0.0/8", "0.0.0.0/0"]}]`, ``, ``, "drift"},
		{"an own route that was dropped", `[{"to": "x"}]`, `[]`, ``, ``, "clean"},
		{"a configured route that was dropped", `[{"to": "x"}]`, `[]`, `[{}]`, ``, "drift"},
		{"a dynamic block that was dropped", `[{"to": "x"}]`, `[]`, ``, `[{"to": "x"}]`, "drift"},
		{"nulls in a set come back empty", `[{"a": null, "n": 2}, {"a": null, "n": 1}]`, `[{"a": "", "n": 1}, {"a": [], "n": 2}]`, `[{}]`, ``, "clean"},
		{"a null block comes back empty", `null`, `[{"a": "", "b": []}]`, ``, ``, "clean"},
		{"a configured list is reordered", `["p", "q"]`, `["q", "p"]`, `{"references": ["var.x"]}`, ``, "drift"},
		{"filled in late", `""`, `"late"`, `{"references": ["var.null"]}`, ``, "clean"},
		{"filled in late in a block", `[{"a": 1, "b": null}]`, `[{"a": 1, "b": "late"}]`, `[{}]`, ``, "clean"},
		{"a configured empty string", `""`, `"x"`, `{"constant_value": ""}`, ``, "drift"},
		{"a configured flag", `false`, `true`, `{"references": ["var.x"]}`, ``, "drift"},
		{"a configured value that an own object has too", `"x"`, `"gw"`, `{"references": ["var.x"]}`, ``, "drift"},
		{"a computed value from outside", `"running"`, `"stopped"`, ``, ``, "drift"},
		{"a tag from outside", `{"a": "1"}`, `{"a": "1", "b": "2"}`, `{"references": ["var.x"]}`, ``, "drift"},
		{"JSON respelled", `"{\"a\":1,\"b\":2}"`, `"{ \"b\": 2, \"a\": 1 }"`, `{"references": ["var.x"]}`, ``, "clean"},
	} {
		object := func(x string) string { return `{"id": "a", "x": ` + x + "}" }
		expressions := "{}"
		if c.expression != "" {
			expressions = `{"x": ` + c.expression + "}"
		}
		plan, err := plans.Parse(fmt.Appendf(nil, `{"format_version": "1.2", "planned_values": {},
			"resource_drift": [{"address": "t.a", "change": {"actions": ["update"], "before": %s, "after": %s}}],
			"resource_changes": [{"address": "t.a", "change": {"actions": ["no-op"], "after": %s}}],
			"prior_state": {"values": {"root_module": {"resources": [{"address": "t.a", "mode": "managed", "values": %[2]s}, {"address": "t.b", "mode": "managed", "values": %[4]s}]}}},
			"configuration": {"root_module": {"resources": [{"address": "t.a", "expressions": %s}]}}}`,
			object(c.before), object(c.after), object(cmp.Or(c.planned, c.after)), own, expressions))
		if err != nil {
			t.Fatal(err)
		}
		if got := plan.Classify(plans.Noise{}).Verdict; got != c.want {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
}
