package causes_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
)

const root = `
variable "release" { default = 1 }
resource "terraform_data" "a" { triggers_replace = var.release }
resource "terraform_data" "b" { triggers_replace = var.release }
resource "terraform_data" "steady" {}
resource "terraform_data" "edited" { input = "size-${var.release}" }
resource "terraform_data" "some" {
  for_each         = { moves = var.release, also = var.release, stays = 0 }
  triggers_replace = each.value
}
locals { ids = merge({ a = terraform_data.a.id, b = terraform_data.b.id }, { steady = terraform_data.steady.id }) }

resource "terraform_data" "member" { triggers_replace = local.ids.b }
resource "terraform_data" "several" { triggers_replace = join(",", values(local.ids)) }
resource "terraform_data" "known" { triggers_replace = "${terraform_data.edited.input}-${terraform_data.edited.id}" }
resource "terraform_data" "updated" { input = { id = terraform_data.a.id } }
resource "terraform_data" "clock" { triggers_replace = timestamp() }
resource "terraform_data" "each" {
  for_each         = terraform_data.some
  triggers_replace = each.value.id
}
resource "terraform_data" "indexed" {
  for_each         = toset(["moves", "stays"])
  triggers_replace = terraform_data.some[each.key].id
}
resource "terraform_data" "any" { triggers_replace = [for one in terraform_data.some : one.id] }
resource "terraform_data" "triggered" {
  lifecycle { replace_triggered_by = [terraform_data.steady, terraform_data.edited] }
}
data "local_file" "deferred" { filename = terraform_data.a.id == "" ? "" : "main.tf" }
resource "terraform_data" "reader" { triggers_replace = data.local_file.deferred.content }
data "local_file" "waiting" {
  filename   = "main.tf"
  depends_on = [module.pair]
}
module "pair" {
  source   = "./pair"
  for_each = { x = terraform_data.a.id, y = terraform_data.a.id }
  seed     = each.value
}
resource "terraform_data" "outer" { triggers_replace = module.pair["x"].both.second }
output "id" { value = terraform_data.member.id }
`

const pair = `{
  "variable": {"seed": {}},
  "resource": {"terraform_data": {"first": {"triggers_replace": "${var.seed}"}}}
}`

// describe gives the trees as text, with the references of the direct causes.
func describe(causes []plans.Cause, direct bool) string {
	var texts []string
	for _, c := range causes {
		text := strings.ReplaceAll(c.Address, "terraform_data.", "")
		if c.Count > 1 {
			text += fmt.Sprint("*", c.Count)
		}
		if direct {
			var lines []string
			for _, reference := range c.Via {
				lines = append(lines, fmt.Sprint(reference.Line))
			}
			text = fmt.Sprint(c.Attribute, lines, text)
		}
		if c.Because != nil {
			text += "(" + describe(c.Because, false) + ")"
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, " ")
}

func TestCauses(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := command.Host{Dir: testenv.Dir(t, root), Engine: e.Path(t), Env: testenv.Env(t)}
		testenv.Write(t, host.Dir, "pair/main.tf.json", pair)
		testenv.Write(t, host.Dir, "pair/more.tf", `resource "terraform_data" "second" { triggers_replace = terraform_data.first.id }
output "both" { value = { first = terraform_data.first.id, second = terraform_data.second.id } }`)
		_, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		made, err := command.Plan{Host: host, Args: arguments.Plan{Out: "plan", Vars: arguments.Vars{arguments.Value("release", 2)}}}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		// A saved plan's lines are those that it was made with.
		testenv.Write(t, host.Dir, "main.tf", "\n\n"+root)
		saved, err := command.Show{Host: host, Args: arguments.Show{Path: "plan"}}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for address, want := range map[string]string{
			`terraform_data.a`:                       ``,
			`terraform_data.member`:                  `triggers_replace[13 11]b`,
			`terraform_data.several`:                 `triggers_replace[14 11]a triggers_replace[14 11]b`,
			`terraform_data.known`:                   `triggers_replace[15]edited`,
			`terraform_data.updated`:                 `input[16]a`,
			`terraform_data.clock`:                   `triggers_replace[]`,
			`terraform_data.each["also"]`:            `triggers_replace[20 19]some["also"]`,
			`terraform_data.indexed["moves"]`:        `triggers_replace[24]some["moves"]`,
			`terraform_data.any`:                     `triggers_replace[26]some*2`,
			`terraform_data.triggered`:               `replace_triggered_by[28]edited`,
			`terraform_data.reader`:                  `triggers_replace[31]data.local_file.deferred(a)`,
			`data.local_file.waiting`:                `depends_on[34]module.pair.first*2(a) depends_on[34]module.pair.second*2(module.pair.first*2)`,
			`module.pair["y"].terraform_data.second`: `triggers_replace[1]module.pair["y"].first(a)`,
			`terraform_data.outer`:                   `triggers_replace[41 2]module.pair["x"].second(module.pair["x"].first(a))`,
			`output.id`:                              `value[42]member(b)`,
		} {
			for _, plan := range []*plans.Plan{made.Plan, saved.Plan} {
				if story := plan.Explain(address).Groups; len(story) != 1 {
					t.Errorf("%s has %d changes", address, len(story))
				} else if got := describe(story[0].Causes, true); got != want {
					t.Errorf("%s\n got %s\nwant %s", address, got, want)
				}
			}
		}
		groups := made.Plan.Digest().Groups
		i := slices.IndexFunc(groups, func(g plans.Group) bool { return g.Members[0].Block() == "terraform_data.each" })
		if got := describe(groups[i].Causes, true); len(groups[i].Members) != 2 || got != "triggers_replace[20 19]some*2" {
			t.Errorf("a group of %d has the causes %s", len(groups[i].Members), got)
		}
	})
}
