//go:build servers

package clicmd_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// team is a git repository of testdata/cases/aws-week, of which each job has a fresh checkout.
type team struct {
	repository
	origin string
}

func (m team) edit(path, old, replacement string) {
	m.t.Helper()
	text, err := os.ReadFile(filepath.Join(m.origin, path))
	if m.must(err); !strings.Contains(string(text), old) {
		m.t.Fatalf("%s lacks %s", path, old)
	}
	testenv.Write(m.t, m.origin, path, strings.Replace(string(text), old, replacement, 1))
}

// job commits the edits, if there are any, and checks them out.
func (m team) job() repository {
	if testenv.Git(m.t, m.origin, "status", "--porcelain") != "" {
		testenv.Commit(m.t, m.origin)
	}
	m.must(os.RemoveAll(m.dir))
	testenv.Git(m.t, m.origin, "clone", "-q", ".", m.dir)
	return m.repository
}

func (r repository) mustRun(args ...string) string {
	r.t.Helper()
	out, status := r.run(args...)
	if status != 0 {
		r.t.Fatalf("tfrun %v: exit status %d\n%s", args, status, out)
	}
	return out
}

func newTeam(t *testing.T, e testenv.Engine) team {
	emulator := testenv.AWS(t)
	_, endpoint, _ := strings.Cut(emulator, "=")
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPut, endpoint+"/states", nil)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	env := testenv.Env(t, "TFRUN_ENGINE="+e.Path(t), emulator, "AWS_ENDPOINT_URL_S3="+endpoint, "AWS_ACCESS_KEY_ID=testing", "AWS_SECRET_ACCESS_KEY=testing", "AWS_EC2_METADATA_DISABLED=true")
	m := team{repository{folder: folder{t, t.TempDir(), env}}, testenv.Case(t, "aws-week")}
	for _, root := range []string{"events", "app", "logs", "monitor", "audit"} {
		testenv.Write(t, m.origin, root+"/backend.tf", "variable \"env\" {}\nterraform {\n  backend \"s3\" {\n    bucket = \"states\"\n    use_path_style = true\n    use_lockfile = true\n  }\n}\n")
		for _, name := range []string{"staging", "prod"} {
			if root != "audit" || name == "prod" {
				testenv.Write(t, m.origin, root+"/env/"+name+".tfvars", fmt.Sprintf("env = %q\n", name))
				testenv.Write(t, m.origin, root+"/env/"+name+".hcl", fmt.Sprintf("key = %q\n", name+"/"+root))
			}
		}
	}
	// The team commits its lock files, as the manual asks.
	byHand := filepath.Join(m.origin, ".by-hand")
	e.Run(t, byHand, env, "providers", "lock", "-fs-mirror="+testenv.Mirror())
	lock, err := os.ReadFile(filepath.Join(byHand, ".terraform.lock.hcl"))
	must(t, err)
	for _, root := range []string{"events", "app", "logs"} {
		testenv.Write(t, m.origin, root+"/.terraform.lock.hcl", string(lock))
	}
	testenv.Commit(t, m.origin)
	return m
}

func TestAWeekOfATeamOnAWS(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		m := newTeam(t, e)
		artefacts := t.TempDir()
		plans, comment := filepath.Join(artefacts, "plans"), filepath.Join(artefacts, "comment.md")

		t.Log("The first apply.")
		r := m.job()
		r.expect(r.all(0, "apply", "-auto-approve"), map[string]string{
			"applied": "app@prod app@staging audit@prod events@prod events@staging logs@prod logs@staging monitor@prod monitor@staging",
		})

		t.Log("A pull request replaces the topic that app uses, and one approval finishes it.")
		m.edit("events/main.tf", "events-1", "events-2")
		r = m.job()
		r.expect(r.all(0, "plan", "-changed-since=HEAD^", "-out-dir="+plans, "-markdown-into="+comment), map[string]string{
			"planned": "events@prod events@staging", "provisional": "app@prod app@staging monitor@prod monitor@staging",
		})
		text, _ := os.ReadFile(comment)
		for _, want := range []string{"(known after events@prod is applied)", "it depends on events@prod", testenv.Git(t, r.dir, "rev-parse", "HEAD")} {
			if !strings.Contains(string(text), want) {
				t.Errorf("the comment lacks %s:\n%s", want, text)
			}
		}
		r = m.job()
		r.expect(r.all(0, "apply", plans), map[string]string{"applied": "app@prod app@staging events@prod events@staging monitor@prod monitor@staging"})
		if out := r.mustRun("-chdir=app", "-variant=prod", "output", "-raw", "topic"); !strings.HasSuffix(out, ":prod-events-2") {
			t.Errorf("prod is subscribed to %s", out)
		}

		t.Log("Staging fails, and prod is left alone.")
		original := r.read("monitor/main.tf")
		testenv.Write(t, r.dir, "monitor/main.tf", original+"resource \"terraform_data\" \"check\" {\n  provisioner \"local-exec\" { command = \"test $STAGE != staging\" }\n}\n")
		r.expect(r.all(1, "apply", "-auto-approve", "-changed-since=HEAD"), map[string]string{"failed": "monitor@staging", "skipped": "monitor@prod"})
		testenv.Write(t, r.dir, "monitor/main.tf", original)
		r.expect(r.all(0, "apply", "-auto-approve", "monitor"), map[string]string{"applied": "monitor@staging", "unchanged": "monitor@prod"})

		t.Log("Somebody makes a log group by hand, and overwrites a parameter.")
		byHand := repository{folder: folder{t, filepath.Join(r.dir, ".by-hand"), r.env}}
		byHand.mustRun("apply", "-auto-approve")
		drift := r.all(2, "plan", "-refresh-only", "-detailed-exitcode", "-variant=prod", "app")
		if found := drift["app@prod"].Result.Drift; len(found) != 1 || found[0].Address != "aws_ssm_parameter.mode" {
			t.Errorf("the drift is %v", found)
		}

		t.Log("A rename, and an import.")
		testenv.Write(t, r.dir, "logs/main.tf", strings.Replace(r.read("logs/main.tf"), `"old"`, `"main"`, 1))
		r.mustRun("-chdir=logs", "-variant=staging", "moves", "-write")
		testenv.Write(t, r.dir, "logs/more.tf", "resource \"aws_cloudwatch_log_group\" \"manual\" {\n  count = var.env == \"prod\" ? 1 : 0\n  name = \"manual\"\n}\n")
		r.mustRun("-chdir=logs", "-variant=prod", "import", "aws_cloudwatch_log_group.manual[0]", "manual")
		for name, root := range r.all(0, "apply", "-auto-approve", "logs") {
			if planned := root.Result.Planned; planned.Move != 1 || planned.Add+planned.Change+planned.Remove > 0 {
				t.Errorf("%s had the plan %+v", name, planned)
			}
		}
	})
}
