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
  provisioner "local-exec" { command = "exit 3" }
}
resource "terraform_data" "after" {
  count = var.release == "1" ? 0 : 1
  input = terraform_data.failing[0].id
}`

func TestReportInABrowser(t *testing.T) {
	host := command.Host{Dir: testenv.Dir(t, changing), Engine: testenv.OpenTofu.Path(t), Env: testenv.Env(t)}
	testenv.OpenTofu.Run(t, host.Dir, host.Env, "apply", "-auto-approve")
	path := filepath.Join(host.Dir, "report.html")
	var page strings.Builder
	host.View = New(&page)
	args := arguments.Apply{AutoApprove: true, Vars: arguments.Vars{arguments.Text("release", "2")}}
	_, _ = command.Apply{Host: host, Args: args}.Run(t.Context()) // the page shows the failure
	testenv.Write(t, host.Dir, "report.html", page.String())

	b := browsertest.Start(t)
	b.Visit("file://" + path)
	b.Await("body", "never started")
	text := b.Eval(`document.body.innerText`)
	for _, want := range []string{"It cannot be changed in place. The new one is created first.", "Its index is beyond the count.", "triggers_replace forces the replacement", "input.size changes"} {
		if !strings.Contains(text, want) {
			t.Errorf("the report lacks %q:\n%s", want, text)
		}
	}
	if strings.Contains(text, "_because_") || strings.Contains(text, "input.zone") {
		t.Errorf("the report has a reason's code, or marks what does not change:\n%s", text)
	}
	b.RequireToFitAPhone()
	b.Screenshot()
}
