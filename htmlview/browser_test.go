//go:build servers

package htmlview

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/browsertest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

const changing = `
variable "release" { default = "1" }
resource "terraform_data" "a_resource_whose_name_is_longer_than_a_phone_is_wide" {
  triggers_replace = var.release
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "updated" { input = { size = var.release, zone = "a" } }
resource "terraform_data" "dropped" { count = var.release == "1" ? 1 : 0 }
resource "terraform_data" "failing" {
  count = var.release == "1" ? 0 : 1
  provisioner "local-exec" { command = "sleep 0.5; exit 3" }
}
resource "terraform_data" "after" {
  count = var.release == "1" ? 0 : 1
  input = terraform_data.failing[0].id
}`

// refactored lacks the end of its last block, which the engines write differently.
const refactored = `
resource "terraform_data" "new" {}
resource "terraform_data" "imported" {}
moved {
  from = terraform_data.old
  to   = terraform_data.new
}
import {
  to = terraform_data.imported
  id = "outside"
}
removed {
  from = terraform_data.forgotten
`

// visitReport applies release 1 of the host's folder, and opens the report of what it does for release 2.
func visitReport(t *testing.T, e testenv.Engine, dir string, do func(command.Host)) *browsertest.Browser {
	host := command.Host{Dir: dir, Engine: e.Path(t), Env: testenv.Env(t)}
	if _, err := (command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	host.View = New(&page)
	host.Vars = arguments.Vars{arguments.Text("release", "2")}
	do(host)
	testenv.Write(t, dir, "report.html", page.String())
	b := browsertest.Start(t)
	b.Visit("file://" + filepath.Join(dir, "report.html"))
	testenv.Eventually(t, "the report", func() bool { return b.Eval(`location.protocol + document.readyState`) == "file:complete" })
	return b
}

func requireTexts(t *testing.T, b *browsertest.Browser, wanted ...string) (text string) {
	t.Helper()
	text = b.Eval(`document.body.innerText`)
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("the report lacks %q:\n%s", want, text)
		}
	}
	return text
}

func TestReportOfAnApply(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		dir := testenv.Dir(t, changing)
		testenv.Write(t, dir, "more.tf", `resource "terraform_data" "old" {}`+"\n"+`resource "terraform_data" "forgotten" {}`)
		b := visitReport(t, e, dir, func(host command.Host) {
			testenv.Write(t, dir, "more.tf", refactored+map[string]string{"terraform": "lifecycle { destroy = false }"}[e.Name]+"\n}")
			_, _ = command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context()) // the page shows the failure
		})
		text := requireTexts(t, b, "never started", "The new one is created first.", "Its index is beyond the count.", `forced by triggers_replace: "1" -> "2"`,
			`input.size: "1" -> "2"`, `11:   provisioner "local-exec" { command = "sleep 0.5; exit 3" }`, "1 to import, 1 to forget, 1 to move",
			"It is moved from terraform_data.old.", "Its import id is outside.", "the object itself stays")
		if strings.Contains(text, "_because_") || strings.Contains(text, "input.zone") {
			t.Errorf("the report has a reason's code, or what does not change:\n%s", text)
		}
		b.Await(".slowest li:last-child", "terraform_data.failing[0] create")
		b.RequireContrast()
		b.RequireToFitAPhone()
	})
}

func TestReportForAReviewer(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		b := visitReport(t, e, testenv.Case(t, "review"), func(host command.Host) {
			if _, err := (command.Plan{Host: host}).Run(t.Context()); err != nil {
				t.Fatal(err)
			}
		})
		text := requireTexts(t, b, "148 terraform_data.bucket", `"cc-100" -> "cc-200"`, `"cc-100" -> "cc-999"`, `"private" -> "public-read"`,
			`Statement[17].Effect: "Deny" -> "Allow"`, "service41.replicas: 3 -> 0", "because module.cluster.terraform_data.subnet is replaced", `"10.1.0.0/16"`, "replace random_password.admin")
		if len(text) >= 4000 {
			t.Errorf("%d characters are unfolded", len(text))
		}
		b.Screenshot()
		if links := b.Eval(`[...document.links].filter(a => document.querySelector(a.hash)).length`); links != "156" {
			t.Errorf("%s changes have a link to their diff", links)
		}
		b.Click(".exception a")
		b.Await(":target", `# terraform_data.bucket["team-087"] will be updated`)
		b.Await(":target ~ .update", "~ resource")
		b.RequireContrast()
		b.RequireToFitAPhone()
	})
}
