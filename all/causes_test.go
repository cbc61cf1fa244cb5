package all_test

import (
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/htmlview"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestADigestGoesAcrossRoots(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		const tagged = `resource "terraform_data" "tagged" { input = file("../owner") }` + "\n"
		host := hostWith(t, e, `
-- network/main.tf --
resource "terraform_data" "vpc" { triggers_replace = file("range") }
resource "terraform_data" "other" { triggers_replace = file("range") }
output "id" { value = terraform_data.vpc.id }
output "unused" { value = terraform_data.other.id }
-- app/tfrun.json --
{"version": 1, "inputs": {"vpc": {"root": "../network", "output": "id"}}}
-- app/main.tf --
variable "vpc" {}
resource "terraform_data" "server" { triggers_replace = var.vpc }
`+tagged+`
-- db/main.tf --
data "terraform_remote_state" "network" {
  backend = "local"
  config  = { path = "../network/terraform.tfstate" }
}
resource "terraform_data" "db" { triggers_replace = data.terraform_remote_state.network.outputs.id }
`+tagged)
		testenv.Write(t, host.Dir, "network/range", "10.0")
		testenv.Write(t, host.Dir, "owner", "red")
		applyAll(t, host)
		testenv.Write(t, host.Dir, "network/range", "10.1")
		testenv.Write(t, host.Dir, "owner", "blue")
		var comment, page strings.Builder
		host.View = views.Multi(views.NewMarkdown(&comment), htmlview.New(&page))
		if _, err := (all.Plan{Host: host}).Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		unfolded, _, _ := strings.Cut(comment.String(), "<details>")
		for text, count := range map[string]int{
			"because output.id is changed in network":                                                2,
			`because terraform_data.vpc is replaced (main.tf:1): triggers_replace: "10.0" -> "10.1"`: 3,
			"triggers_replace <- var.vpc (main.tf:2)":                                                1,
			"triggers_replace <- data.terraform_remote_state.network.outputs.id (main.tf:5)":         1,
			"because output.unused":                       0,
			"~ update 2 terraform_data.tagged in 2 roots": 1,
		} {
			if got := strings.Count(unfolded, text); got != count {
				t.Errorf("the comment has %q %d times:\n%s", text, got, unfolded)
			}
		}
		if !strings.Contains(page.String(), "2 terraform_data.tagged in 2 roots") {
			t.Error(&page)
		}
	})
}
