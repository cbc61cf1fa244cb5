//go:build unix

package broker_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
)

// scenario is a configuration whose plan the broker must not change. Each also
// states the right answer, so that two equal failures cannot pass.
type scenario struct {
	name string
	// applied is a main.tf that the plain engine applies first.
	applied string
	// cached is a main.tf that is planned through the broker first.
	cached  string
	files   map[string]string
	args    []string
	prepare func(*project)

	changes, summaries []string
	outputs            map[string]any
	// everywhere runs it on each protocol, and on the old engines.
	everywhere bool
}

func scenarios() []scenario {
	main := func(text string) map[string]string { return map[string]string{"main.tf": text} }
	return []scenario{{
		name: "aliases", everywhere: true,
		files: main(`
provider "test" { region = "north" }
provider "test" {
  alias  = "south"
  region = "south"
}
provider "test" {
  alias  = "late"
  region = "after-${test_thing.south.region}"
}
resource "test_thing" "north" { name = "n" }
resource "test_thing" "south" {
  provider = test.south
  name     = "s"
}
resource "test_thing" "late" {
  provider = test.late
  name     = "l"
}`),
		changes: []string{"test_thing.late [create] after-south", "test_thing.north [create] north", "test_thing.south [create] south"},
	}, {
		name: "nested modules and several providers",
		files: map[string]string{
			"main.tf":       `module "outer" { source = "./outer" }`,
			"outer/main.tf": `module "inner" { source = "./inner" }` + "\n" + `resource "random_pet" "a" {}`,
			"outer/inner/main.tf.json": `{"terraform": {"required_providers": {"other": {"source": "` + testprovider.Address + `"}}},
				"resource": {"test_widget": {"a": {"provider": "other", "name": "a"}}, "null_resource": {"a": {}}}}`,
		},
		changes: []string{
			"module.outer.module.inner.null_resource.a [create]",
			"module.outer.module.inner.test_widget.a [create] default",
			"module.outer.random_pet.a [create]",
		},
	}, {
		name: "data sources see the run's folder and environment",
		files: map[string]string{"note.txt": "from a relative path", "main.tf": `
data "test_process" "a" { variable = "GREETING" }
data "local_file" "a" { filename = "note.txt" }
output "greeting" { value = data.test_process.a.value }
output "note" { value = data.local_file.a.content }
output "same_dir" { value = basename(data.test_process.a.dir) == basename(path.cwd) }`},
		prepare: func(p *project) { p.env = append(p.env, "GREETING=stale", "GREETING=hello") },
		outputs: map[string]any{"greeting": "hello", "note": "from a relative path", "same_dir": true},
	}, {
		name: "an ephemeral resource configures a provider",
		files: main(`
provider "test" { region = "north" }
ephemeral "test_token" "a" { name = "t" }
provider "test" {
  alias  = "inner"
  region = ephemeral.test_token.a.value
}
resource "test_thing" "a" {
  provider = test.inner
  name     = "a"
}`),
		changes: []string{"test_thing.a [create] north/t"},
	}, {
		name: "provider functions",
		files: main(oneThing + `
output "early" { value = provider::test::shout("early") }
output "late" { value = provider::test::shout(test_thing.a.region) }`),
		changes: []string{"test_thing.a [create] north"},
		outputs: map[string]any{"early": "EARLY", "late": "NORTH"},
	}, {
		name: "import",
		files: main(`
import {
  to = test_widget.a
  id = "a"
}
resource "test_widget" "a" {
  name  = "a"
  value = "new"
}`),
		prepare: func(p *project) { p.must(p.cloud.Put("a", "old")) },
		changes: []string{"test_widget.a [update] default"},
	}, {
		name:    "moved to another type",
		applied: `resource "test_thing" "a" { name = "a" }`,
		files: main(`
moved {
  from = test_thing.a
  to   = test_widget.b
}
resource "test_widget" "b" { name = "a" }`),
		changes: []string{"test_widget.b [no-op] default"},
	}, {
		name:    "removed",
		applied: `resource "test_thing" "a" { name = "a" }`,
		files: main(`
removed {
  from = test_thing.a
  lifecycle { destroy = false }
}`),
		changes: []string{"test_thing.a [forget]"},
	}, {
		name: "types left only in state", everywhere: true,
		applied: `
resource "test_widget" "old" { name = "old" }
data "test_lookup" "old" { name = test_widget.old.id }`,
		files:   main(oneThing),
		changes: []string{"test_thing.a [create] north", "test_widget.old [delete]"},
	}, {
		name:    "drift",
		applied: oneThing,
		files:   main(oneThing),
		prepare: func(p *project) { p.must(p.cloud.Put("a", "drifted")) },
		changes: []string{"test_thing.a [update] north"},
	}, {
		name:    "destroy",
		applied: oneThing,
		files:   main(oneThing),
		args:    []string{"-destroy"},
		changes: []string{"test_thing.a [delete]"},
	}, {
		name:    "a type added after the cache was filled",
		cached:  oneThing,
		files:   main(oneThing + `resource "test_widget" "b" { name = "b" }`),
		changes: []string{"test_thing.a [create] north", "test_widget.b [create] north"},
	}, {
		name:      "a mistyped type",
		cached:    oneThing,
		files:     main(oneThing + `resource "test_widgit" "b" { name = "b" }`),
		summaries: []string{"Invalid resource type"},
	}, {
		name:      "a resource used as a data source",
		files:     main(`data "test_widget" "b" { name = "b" }`),
		summaries: []string{"Invalid data source"},
	}, {
		name: "a provider configuration that turns invalid", everywhere: true,
		cached:    oneThing,
		files:     main(strings.Replace(oneThing, "north", "invalid", 1)),
		summaries: []string{"Invalid region"},
	}, {
		name:      "an environment that makes it invalid",
		cached:    oneThing,
		files:     main(oneThing),
		prepare:   func(p *project) { p.env = append(p.env, testprovider.EnvReject+"=1") },
		summaries: []string{"Rejected by the environment"},
	}, {
		name:      "an environment that changes the schema",
		cached:    oneThing,
		files:     main(oneThing),
		prepare:   func(p *project) { p.env = append(p.env, testprovider.EnvStrict+"=1") },
		summaries: []string{"Missing required argument"},
	}, {
		name:      "a provider configuration that warns",
		files:     main(strings.Replace(oneThing, "north", "deprecated", 1)),
		changes:   []string{"test_thing.a [create] deprecated"},
		summaries: []string{"Deprecated region"},
	}, {
		name:      "a resource that fails to plan",
		files:     main(oneThing),
		prepare:   func(p *project) { p.must(p.cloud.Fail(testprovider.Plan, "a", "quota")) },
		summaries: []string{"Cannot plan a"},
	}}
}

func (s scenario) run(t *testing.T, e testenv.Engine, version string) {
	p := newProject(t, e, t.TempDir())
	p.write("versions.tf", requiring(version))
	if before := s.applied + s.cached; before != "" {
		p.write("main.tf", before)
		if p.init(); s.applied != "" {
			p.apply()
		} else if o := p.plan(true); o.Status != 0 {
			t.Fatalf("filling the cache: %+v", o)
		}
	}
	for name, text := range s.files {
		p.write(name, text)
	}
	if s.applied+s.cached == "" {
		p.init()
	}
	if s.prepare != nil {
		s.prepare(p)
	}
	got := p.agree(s.args...)
	p.equal("changes", got.changes(), s.changes)
	// Each engine has its own words for a resource that it forgets.
	if s.name != "removed" {
		p.equal("diagnostics", got.summaries(), s.summaries)
	}
	for name, want := range s.outputs {
		p.equal("output "+name, got.Plan["output_changes"].(map[string]any)[name].(map[string]any)["after"], want)
	}
}

func TestDifferential(t *testing.T) {
	t.Parallel()
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			engines := testenv.Both
			if s.everywhere {
				engines = testenv.Engines
				for _, version := range []string{testprovider.Protocol5, testprovider.Legacy} {
					t.Run("provider-"+version, func(t *testing.T) {
						testenv.Each(t, testenv.FullOr(testenv.Both, testenv.OpenTofu), func(t *testing.T, e testenv.Engine) { s.run(t, e, version) })
					})
				}
			}
			testenv.Each(t, testenv.FullOr(engines, testenv.OpenTofu), func(t *testing.T, e testenv.Engine) { s.run(t, e, testprovider.Protocol6) })
		})
	}
}

// The AWS provider is large, muxed and on protocol 5, which the test provider cannot imitate.
func TestDifferentialOnAWS(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.FullOr(testenv.Both, testenv.Terraform), func(t *testing.T, e testenv.Engine) {
		p := newProject(t, e, testenv.Case(t, "aws-two-regions"))
		p.write("more.tf", `
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}
module "queue" {
  source    = "./queue"
  providers = { aws = aws.west }
}
output "account" { value = provider::aws::arn_parse("arn:aws:iam::123456789012:root").account_id }`)
		p.write("queue/main.tf", `
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}
data "aws_iam_policy_document" "send" {
  statement { actions = ["sqs:SendMessage"] }
}
resource "aws_sqs_queue" "jobs" { policy = data.aws_iam_policy_document.send.json }
resource "aws_vpc_security_group_ingress_rule" "web" {
  security_group_id = "sg-1"
  ip_protocol       = "-1"
  cidr_ipv4         = "10.0.0.0/8"
}`)
		p.init()
		// The second plan then runs on providers that were started ahead.
		p.options.MaxReady = 2
		p.equal("changes", p.agree().changes(), []string{
			"aws_vpc.east [create] us-east-1",
			"aws_vpc.west [create] eu-west-1",
			"module.queue.aws_sqs_queue.jobs [create] eu-west-1",
			"module.queue.aws_vpc_security_group_ingress_rule.web [create] eu-west-1",
		})
	})
}

func TestImportGeneratesTheSameConfiguration(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		p := testProject(t, e, testprovider.Protocol6, "import {\n  provider = test\n  to = test_widget.a\n  id = \"a\"\n}\n")
		p.must(p.cloud.Put("a", "found"))
		generate := func(brokered bool) (outcome, string) {
			o := p.plan(brokered, "-generate-config-out=generated.tf")
			text, err := os.ReadFile(filepath.Join(p.dir, "generated.tf"))
			p.must(err)
			p.must(os.Remove(filepath.Join(p.dir, "generated.tf")))
			return o, string(text)
		}
		plain, plainText := generate(false)
		brokered, brokeredText := generate(true)
		p.equal("plan", brokered, plain)
		if p.equal("generated", brokeredText, plainText); !strings.Contains(plainText, `"found"`) {
			t.Errorf("the object was not imported:\n%s", plainText)
		}
	})
}

func TestValidateAndHumanDiffAgree(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		p := newProject(t, e, testenv.Dir(t, requiring(testprovider.Protocol6)+oneThing))
		p.write("tests/setup/main.tf", testprovider.Required+`resource "test_widget" "b" { name = "b" }`)
		p.write("tests/a.tftest.hcl", "run \"a\" {\n  module { source = \"./tests/setup\" }\n}\n")
		p.init()
		p.plan(true)
		for step, args := range map[engine.Step][]string{
			engine.Validate: {"validate", "-json"},
			engine.Show:     {"show", "-no-color", "saved.plan"},
		} {
			planFile := map[engine.Step]string{engine.Show: "saved.plan"}[step]
			_, want := p.step(false, step, planFile, args...)
			o, got := p.step(true, step, planFile, args...)
			p.equal(string(step), o, outcome{})
			p.equal(string(step), got, want)
		}
	})
}

func TestPlainEngineAppliesABrokeredPlan(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		p := testProject(t, e, testprovider.Protocol5, `
resource "random_integer" "n" {
  min = 7
  max = 7
}
resource "test_thing" "a" {
  name  = "a"
  value = random_integer.n.result
}`)
		p.plan(true)
		p.plan(true)
		p.run("apply", "saved.plan")
		value, err := p.cloud.Get("a")
		p.must(err)
		p.equal("the object", value, "7")
		p.run("plan", "-detailed-exitcode")
	})
}

func TestApplyThroughTheBroker(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		p := testProject(t, e, testprovider.Protocol6, scenarios()[0].files["main.tf"])
		p.plan(true)
		o, _ := p.step(true, engine.Apply, "saved.plan", "apply", "-json", "saved.plan")
		p.equal("apply", o, outcome{})
		p.equal("afterwards", p.plan(false).changes(), []string{
			"test_thing.late [no-op] after-south", "test_thing.north [no-op] north", "test_thing.south [no-op] south",
		})
	})
}
