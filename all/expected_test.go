package all_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

// In lending, none of net's outputs is known before its apply. Each test adds to app.
const lending = `
-- net/main.tf --
resource "terraform_data" "net" {
  provisioner "local-exec" { command = "echo made > ../made.txt" }
}
output "id" { value = terraform_data.net.id }
output "ids" { value = split("-", terraform_data.net.id) }
output "port" { value = length(terraform_data.net.id) }
-- app/tfrun.json --
{"version": 1, "inputs": {"id": {"root": "../net", "output": "id"}, "ids": {"root": "../net", "output": "ids"}, "port": {"root": "../net", "output": "port"}}}
-- app/main.tf --
variable "id" { type = string }
variable "ids" { type = list(string) }
variable "port" { type = number }
`

// planForLater returns the comment, and the arguments of the second job.
func planForLater(t *testing.T, host command.Host, want string) (string, all.ApplyArgs) {
	t.Helper()
	var comment, stream strings.Builder
	host.View = views.Multi(views.NewMarkdown(&comment), views.NewJSON(&stream))
	dir := t.TempDir()
	result, err := all.Plan{Host: host, Args: all.PlanArgs{OutDir: dir}}.Run(t.Context())
	expect(t, result, want)
	if shown := comment.String() + stream.String(); err != nil || strings.Contains(shown, "placeholder") || strings.Contains(shown, `"@level":"error"`) {
		t.Errorf("%v in\n%s", err, shown)
	}
	return comment.String(), all.ApplyArgs{PlanDir: dir}
}

func TestAnApprovalCoversTheValuesThatWereNotKnown(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostWith(t, e, lending+`
resource "terraform_data" "app" {
  input = {
    policy = jsonencode({ Effect = "Deny", Resource = "${var.id}/*" })
    hash   = md5(var.id)
    next   = var.port + 100
    set    = toset(concat(var.ids, ["fixed"]))
  }
}
output "url" { value = "https://${var.id}" }
-- last/main.tf --
data "terraform_remote_state" "app" {
  backend = "local"
  config  = { path = "../app/terraform.tfstate" }
}
resource "terraform_data" "last" { input = upper(data.terraform_remote_state.app.outputs.url) }
`)
		comment, args := planForLater(t, host, "net=planned app=provisional last=provisional")
		for _, want := range []string{`(known after net is applied)/*`, `input.hash = "(known after net is applied)"`, `input.next = "(known after net is applied)"`, `"fixed"`, "(known after app is applied)"} {
			if !strings.Contains(comment, want) || strings.Contains(comment, "approval again") {
				t.Fatalf("the comment lacks %s, or has a warning:\n%s", want, comment)
			}
		}
		result, _ := all.Apply{Host: host, Args: args}.Run(t.Context())
		expect(t, result, "net=applied app=applied last=applied")
	})
}

func TestAnythingMoreNeedsApprovalAgain(t *testing.T) {
	t.Parallel()
	for name, more := range map[string]string{
		"another value":       `resource "terraform_data" "app" { input = [var.id, length(var.id) == 36 ? "public" : "private"] }`,
		"other text by a gap": `resource "terraform_data" "app" { input = "${length(var.id) == 36 ? "Allow" : "Deny"} ${var.id}" }`,
		"another object":      `resource "terraform_data" "app" { count = length(var.id) == 36 ? 2 : 1 }`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := hostWith(t, testenv.OpenTofu, lending+more)
			_, args := planForLater(t, host, "net=planned app=provisional")
			result, err := all.Apply{Host: host, Args: args}.Run(t.Context())
			if expect(t, result, "net=applied app=declined"); !errors.Is(err, views.ErrDeclined) {
				t.Error(err)
			}
		})
	}
}

func TestAChangeThatCannotFinishDoesNotBegin(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ more, planned, partly string }{
		"the keys are not known": {`resource "terraform_data" "app" { for_each = toset(var.ids) }`, "net=planned app=provisional", "net=applied app=declined"},
		"a look-up fails": {`data "local_file" "made" { filename = "../made.txt" }
output "made" { value = data.local_file.made.content }
-- last/main.tf --
variable "made" {}
output "made" { value = var.made }
-- last/tfrun.json --
{"version": 1, "inputs": {"made": {"root": "../app", "output": "made"}}}`, "net=planned app=deferred last=deferred", "net=applied app=declined last=skipped"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
				host := hostWith(t, e, lending+c.more)
				comment, args := planForLater(t, host, c.planned)
				if !strings.Contains(comment, "These will need approval again: `app`") {
					t.Error(comment)
				}
				_, err := all.Apply{Host: host, Args: args}.Run(t.Context())
				if err == nil || !strings.Contains(err.Error(), "-partial") || stored(host, "net", "id") != "null" {
					t.Fatalf("the error is %v, and net has %s", err, stored(host, "net", "id"))
				}
				args.Partial = true
				result, _ := all.Apply{Host: host, Args: args}.Run(t.Context())
				expect(t, result, c.partly)
			})
		})
	}
}

func TestALookUpThatNothingCanMendFails(t *testing.T) {
	t.Parallel()
	host := hostWith(t, testenv.OpenTofu, lending)
	applyAll(t, host)
	testenv.Write(t, host.Dir, "app/more.tf", `data "local_file" "absent" { filename = "absent" }`)
	result, _ := all.Plan{Host: host}.Run(t.Context())
	expect(t, result, "net=unchanged app=failed")
}

func TestPlansAreAppliedOnlyOnTheirOwnCode(t *testing.T) {
	t.Parallel()
	host := hostWith(t, testenv.OpenTofu, lending+"-- app/start.sh --\nfirst\n-- .gitignore --\n.terraform\n")
	testenv.Commit(t, host.Dir)
	commit := testenv.Git(t, host.Dir, "rev-parse", "HEAD")
	comment, args := planForLater(t, host, "net=planned app=provisional")
	if !strings.Contains(comment, commit) {
		t.Error(comment)
	}
	testenv.Write(t, host.Dir, "app/start.sh", "second\n")
	testenv.Commit(t, host.Dir)
	result, err := all.Apply{Host: host, Args: args}.Run(t.Context())
	if expect(t, result, "net=skipped app=skipped"); err == nil || !strings.Contains(err.Error(), commit) {
		t.Fatal(err)
	}
	testenv.Write(t, host.Dir, "app/start.sh", "first\n")
	testenv.Write(t, host.Dir, "app/README.md", "Another commit, with the same code.")
	testenv.Commit(t, host.Dir)
	result, _ = all.Apply{Host: host, Args: args}.Run(t.Context())
	expect(t, result, "net=applied app=unchanged")
}
