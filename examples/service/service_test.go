package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// TestMain lets a test start this binary as the service, so that it can be killed.
func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_SERVICE") != "" {
		main()
	}
	m.Run()
}

const markup = `<img src=x onerror=document.title=1><b>bold</b>`

// gated adds a line to "started", and then waits until the file "go" exists.
const gated = `
resource "terraform_data" "web" {
  for_each = toset(["` + markup + `"])
  provisioner "local-exec" {
    command = "echo token=$TFRUN_SERVICE_TOKEN >> started; for i in $(seq 1200); do [ -e go ] && break; sleep 0.05; done"
  }
}
output "note" { value = "` + markup + `" }
output "password" {
  value     = "hunter2-hunter2"
  sensitive = true
}
`

// process is a running service.
type process struct {
	t                *testing.T
	cmd              *exec.Cmd
	link, url, token string
}

func startService(t *testing.T, e testenv.Engine, dir, token string, flags ...string) *process {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	p := &process{t: t, token: token, cmd: exec.Command(self, "-dir", dir, "-port", "0")}
	p.cmd.Args = append(p.cmd.Args, flags...)
	p.cmd.Env = testenv.Env(t, "BE_THE_SERVICE=1", "TFRUN_ENGINE="+e.Path(t), "TFRUN_STATE_DIR="+dir+"-state", tokenVariable+"="+token)
	p.cmd.Stderr = t.Output()
	stdout, err := p.cmd.StdoutPipe()
	must(t, err)
	must(t, p.cmd.Start())
	t.Cleanup(p.kill)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	p.link = strings.TrimSpace(strings.TrimPrefix(line, "Open "))
	url, printed, _ := strings.Cut(p.link, "#")
	if p.url = strings.TrimSuffix(url, "/"); !strings.HasPrefix(url, "http://127.0.0.1:") || (printed == "") == (token == "") {
		t.Fatalf("want a loopback link, with a token only if none was given: %s", line)
	}
	p.token += printed
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	_ = p.cmd.Wait()
}

// open sends a request with the token, and requires the status. Headers come in pairs.
func (p *process) open(status int, method, path string, headers ...string) io.Reader {
	p.t.Helper()
	req, err := http.NewRequestWithContext(p.t.Context(), method, p.url+path, nil)
	must(p.t, err)
	req.Header.Set("Authorization", "Bearer "+p.token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	response, err := http.DefaultClient.Do(req)
	must(p.t, err)
	p.t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != status {
		p.t.Fatalf("%s %s %v: %s, want %d", method, path, headers, response.Status, status)
	}
	return response.Body
}

// start returns the path of a new run.
func (p *process) start() string {
	p.t.Helper()
	var info command.RunInfo
	must(p.t, json.NewDecoder(p.open(http.StatusAccepted, "POST", "/runs")).Decode(&info))
	return "/runs/" + info.ID
}

// until reads a run's messages up to one with that text, and returns them as lines.
func (p *process) until(run, text string) string {
	p.t.Helper()
	var seen strings.Builder
	for events := json.NewDecoder(p.open(http.StatusOK, "GET", run+"/events")); ; {
		var m message
		if err := events.Decode(&m); err != nil {
			p.t.Fatalf("no %q before %v:\n%s", text, err, &seen)
		}
		if seen.WriteString(m.Kind + " " + m.Text + "\n"); m.Text == text {
			return seen.String()
		}
	}
}

func (p *process) runs() (runs []command.RunInfo) {
	p.t.Helper()
	must(p.t, json.NewDecoder(p.open(http.StatusOK, "GET", "/runs")).Decode(&runs))
	return runs
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func started(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "started"))
	return string(bytes.TrimSpace(text))
}

func TestGuards(t *testing.T) {
	t.Parallel()
	p := startService(t, testenv.Terraform, testenv.Dir(t, gated), "")
	for _, route := range []string{"GET /runs", "POST /runs", "GET /runs/x/events", "POST /runs/x/approve", "POST /runs/x/cancel"} {
		method, path, _ := strings.Cut(route, " ")
		for _, wrong := range []string{"", "Bearer ", "Bearer wrong"} {
			p.open(http.StatusUnauthorized, method, path, "Authorization", wrong)
		}
		p.open(http.StatusForbidden, method, path, "Host", "localhost.rebound.test")
		if method == "POST" {
			p.open(http.StatusForbidden, method, path, "Origin", "http://elsewhere.test")
			p.open(http.StatusForbidden, method, path, "Sec-Fetch-Site", "same-site")
		}
		if path != "/runs" {
			p.open(http.StatusNotFound, method, path)
		}
	}
	p.open(http.StatusForbidden, "GET", "/", "Host", "rebound.test")
	p.open(http.StatusOK, "GET", "/", "Host", "localhost:8080", "Authorization", "")
	if runs := p.runs(); len(runs) != 0 {
		t.Errorf("refused requests started %v", runs)
	}
}

func TestCancelBeforeApproval(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t, gated)
	p := startService(t, testenv.OpenTofu, dir, "")
	run := p.start()
	p.until(run, "waiting for approval")
	p.open(http.StatusAccepted, "POST", run+"/cancel")
	seen := p.until(run, "cancelled")
	p.open(http.StatusConflict, "POST", run+"/approve")
	if strings.Contains(seen, "running apply") || started(dir) != "" {
		t.Errorf("the plan was applied:\n%s", seen)
	}
}

func TestRestartPicksUpTheApply(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		dir := testenv.Dir(t, gated)
		p := startService(t, e, dir, "a-given-token")
		unapproved := p.start()
		p.until(unapproved, "waiting for approval")
		run := p.start()
		p.until(run, "waiting for approval")
		p.open(http.StatusAccepted, "POST", run+"/approve")
		p.open(http.StatusConflict, "POST", run+"/approve")
		testenv.Eventually(t, "the apply to begin", func() bool { return started(dir) != "" })
		p.kill()

		p = startService(t, e, dir, "a-given-token")
		p.until(unapproved, "cancelled")
		testenv.Write(t, dir, "go", "")
		// Nothing asks the service about the run, so only its start can have picked it up.
		testenv.Eventually(t, "the run's result", func() bool {
			return testenv.Journals([]string{"TFRUN_STATE_DIR=" + dir + "-state"}, filepath.Base(run)+"/result*") != nil
		})
		seen := p.until(run, "succeeded")
		for _, want := range []string{"summary 1 to add", "digest + create", "Plan: 1 to add", "progress create: complete", "output note = ", "output password = "} {
			if strings.Count(seen, want) != 1 {
				t.Errorf("want %q once:\n%s", want, seen)
			}
		}
		if strings.Contains(seen, "hunter2") || started(dir) != "token=" {
			t.Errorf("want one apply, with no secret shown and no token inherited; it wrote %q and showed:\n%s", started(dir), seen)
		}
		if runs := p.runs(); len(runs) != 2 || runs[1].Status != "succeeded" {
			t.Errorf("runs: %+v", runs)
		}
	})
}
