//go:build servers

package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/testenv"
)

// TestPage saves a picture of the page at $TFRUN_TEST_SCREENSHOT, if that is set.
func TestPage(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t, gated)
	p := startService(t, testenv.Terraform, dir, "")
	b := startBrowser(t)

	b.visit(p.url)
	b.await("#notice", "#TOKEN")
	b.visit(p.link)
	testenv.Eventually(t, "the token to be taken", func() bool { return b.eval(`sessionStorage.token + location.hash`) == p.token })

	b.click("#start")
	b.await("#status", "waiting for approval")
	b.click("#cancel")
	b.await("#status", "cancelled")

	b.click("#start")
	b.await("#status", "waiting for approval")
	b.await("#plan", markup)
	b.click("#approve")
	b.await("#progress", "create: start") // while the gate holds the apply
	b.await("#progress", markup)
	testenv.Write(t, dir, "go", "")
	b.await("#status", "succeeded")
	b.await("#progress", "create: complete")
	b.await("#outputs", markup)
	if got := b.eval(`document.title + " " + document.querySelectorAll("img, b").length`); got != "tfrun 0" {
		t.Errorf("markup was interpreted: title and count of elements are %q", got)
	}
	if text := b.eval(`document.body.innerText`); strings.Contains(text, "hunter2") {
		t.Errorf("the page shows a secret:\n%s", text)
	}
	if path := os.Getenv("TFRUN_TEST_SCREENSHOT"); path != "" {
		must(t, os.WriteFile(path, b.call("Page.captureScreenshot", nil).Data, 0o600))
	}
}

// browser drives one tab of Chromium by the DevTools protocol, over a pair of pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
}

// answer has the members that this test reads from any reply.
type answer struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
	ExceptionDetails    json.RawMessage
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("TFRUN_TEST_BROWSER"), "chromium"))
	if err != nil {
		t.Fatalf("%v; install Chromium (apt-get install chromium), or set TFRUN_TEST_BROWSER to its path", err)
	}
	home := t.TempDir()
	cmd := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+home, "--window-size=1100,900",
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it does not start as root otherwise
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	must(t, replies.SetReadDeadline(time.Now().Add(3*time.Minute)))
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), "HOME="+home), []*os.File{theirCommands, theirReplies}
	// Wait returns once this pipe closes, and so after the helpers that write to the profile have ended.
	var log strings.Builder
	cmd.Stderr, cmd.WaitDelay = &log, 10*time.Second
	must(t, cmd.Start())
	theirCommands.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		commands.Close() // which asks it to quit
		defer replies.Close()
		defer time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		if err := cmd.Wait(); t.Failed() {
			t.Logf("the browser (%v) said:\n%s", err, &log)
		}
	})

	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	tab := b.call("Target.createTarget", map[string]any{"url": "about:blank"}).TargetID
	b.session = b.call("Target.attachToTarget", map[string]any{"targetId": tab, "flatten": true}).SessionID
	return b
}

func (b *browser) call(method string, params map[string]any) answer {
	b.t.Helper()
	b.lastID++
	request, err := json.Marshal(struct {
		ID      int            `json:"id"`
		Method  string         `json:"method"`
		Params  map[string]any `json:"params,omitempty"`
		Session string         `json:"sessionId,omitempty"`
	}{b.lastID, method, params, b.session})
	must(b.t, err)
	_, err = b.commands.Write(append(request, 0))
	must(b.t, err)
	for {
		text, err := b.replies.ReadBytes(0)
		must(b.t, err)
		var reply struct {
			ID     int
			Result answer
			Error  json.RawMessage
		}
		must(b.t, json.Unmarshal(text[:len(text)-1], &reply))
		if reply.Error != nil || reply.Result.ExceptionDetails != nil {
			b.t.Fatalf("%s: %s", request, text)
		}
		if reply.ID == b.lastID {
			return reply.Result
		}
	}
}

func (b *browser) visit(url string) { b.call("Page.navigate", map[string]any{"url": url}) }

func (b *browser) eval(expression string) string {
	b.t.Helper()
	return b.call("Runtime.evaluate", map[string]any{"expression": "String(" + expression + ")"}).Result.Value
}

// click does nothing to a disabled button, as for a user.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.eval(fmt.Sprintf("document.querySelector(%q).click()", selector))
}

func (b *browser) await(selector, text string) {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprintf("%q in %s", text, selector), func() bool {
		return strings.Contains(b.eval(fmt.Sprintf("document.querySelector(%q)?.innerText", selector)), text)
	})
}
