package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/clicmd"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

const configuration = `
variable "token" { sensitive = true }
resource "terraform_data" "first" {
  for_each         = toset(["<script>alert(1)</script>"])
  triggers_replace = var.token
}
resource "terraform_data" "second" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "exit 3" }
}`

func TestReportOfAFailedApply(t *testing.T) {
	program := filepath.Join(t.TempDir(), "htmlreport.exe")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		dir := testenv.Dir(t, configuration)
		var stdout, stderr bytes.Buffer
		apply, _ := clicmd.Commands(clicmd.Config{Stdout: &stdout, Stderr: &stderr, Host: command.Host{
			Dir: dir, Engine: e.Path(t), Env: testenv.Env(t, "TF_VAR_token=hunter2-hunter2", "TFRUN_VIEW_REPORT=out.html"),
		}})["apply"]()
		if status := apply.Run([]string{"-auto-approve", "-view=" + program}); status != 1 || strings.Contains(stderr.String(), "view plugin") {
			t.Fatalf("exit status %d\n%s", status, &stderr)
		}
		html, err := os.ReadFile(filepath.Join(dir, "out.html"))
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []string{
			"<title>apply failed</title>", "2 to add", "&lt;script&gt;alert(1)", "will be created",
			"local-exec provisioner error", `<td class="complete">complete</td>`, `<td class="errored">errored</td>`,
		} {
			if !bytes.Contains(html, []byte(want)) {
				t.Errorf("the report lacks %q", want)
			}
		}
		for _, unwanted := range []string{"<script", "hunter2", "ZgotmplZ", "src=", `href="http`} {
			if bytes.Contains(html, []byte(unwanted)) {
				t.Errorf("the report has %q", unwanted)
			}
		}
	})
}
