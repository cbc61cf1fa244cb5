// Package browsertest lets a test use a page in Chromium.
package browsertest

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

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// Browser drives one tab of Chromium by the DevTools protocol, over a pair of pipes.
type Browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
}

// answer has the members that are read from any reply.
type answer struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
	ExceptionDetails    json.RawMessage
}

// Start starts a browser that ends with the test.
func Start(t *testing.T) *Browser {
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

	b := &Browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	tab := b.call("Target.createTarget", map[string]any{"url": "about:blank"}).TargetID
	b.session = b.call("Target.attachToTarget", map[string]any{"targetId": tab, "flatten": true}).SessionID
	return b
}

func (b *Browser) call(method string, params map[string]any) answer {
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

// Visit opens a page.
func (b *Browser) Visit(url string) { b.call("Page.navigate", map[string]any{"url": url}) }

// Eval returns the value of a JavaScript expression, as text.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	return b.call("Runtime.evaluate", map[string]any{"expression": "String(" + expression + ")"}).Result.Value
}

// Click does nothing to a disabled button, as for a user.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	b.Eval(fmt.Sprintf("document.querySelector(%q).click()", selector))
}

// Await waits until the element shows the text.
func (b *Browser) Await(selector, text string) {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprintf("%q in %s", text, selector), func() bool {
		return strings.Contains(b.Eval(fmt.Sprintf("document.querySelector(%q)?.innerText", selector)), text)
	})
}

// DoubleClick gives the element the two clicks of a double click, with no time between them.
func (b *Browser) DoubleClick(selector string) {
	b.t.Helper()
	b.Eval(fmt.Sprintf(`[1, 2].forEach(detail => document.querySelector(%q).dispatchEvent(new MouseEvent("click", {detail})))`, selector))
}

// PressEnter presses the key on whatever has the focus.
func (b *Browser) PressEnter() {
	b.t.Helper()
	for _, kind := range []string{"keyDown", "keyUp"} {
		b.call("Input.dispatchKeyEvent", map[string]any{"type": kind, "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13})
	}
}

// faintText lists the texts whose contrast with what is behind them is under WCAG's 4.5. Disabled controls are exempt.
const faintText = `(() => {
	const parse = colour => colour.match(/[\d.]+/g).map(Number);
	const over = ([r, g, b, alpha = 1], below) => [r, g, b].map((c, i) => c * alpha + below[i] * (1 - alpha));
	const behind = e => e ? over(parse(getComputedStyle(e).backgroundColor), behind(e.parentElement)) : [255, 255, 255];
	const linear = c => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
	const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
	return [...document.body.querySelectorAll(":not(:disabled, option)")].filter(e => {
		const ratio = light(over(parse(getComputedStyle(e).color), behind(e))) / light(behind(e));
		return Math.max(ratio, 1 / ratio) < 4.5 && [...e.childNodes].some(node => node.data?.trim());
	}).slice(0, 5).map(e => e.textContent.slice(0, 40));
})()`

// RequireContrast fails the test if any text is too faint, in dark mode or in light.
func (b *Browser) RequireContrast() {
	b.t.Helper()
	for _, scheme := range []string{"dark", "light"} {
		b.call("Emulation.setEmulatedMedia", map[string]any{"features": []map[string]string{{"name": "prefers-color-scheme", "value": scheme}}})
		if faint := b.Eval(faintText); faint != "" {
			b.t.Errorf("too faint in %s mode: %s", scheme, faint)
		}
	}
}

// RequireToFitAPhone narrows the window, and fails the test if the page is then wider than it.
func (b *Browser) RequireToFitAPhone() {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", map[string]any{"width": 360, "height": 1500, "deviceScaleFactor": 1, "mobile": false})
	if excess := b.Eval(`document.documentElement.scrollWidth - document.documentElement.clientWidth`); excess != "0" {
		b.t.Errorf("the page is %s pixels too wide for a phone", excess)
	}
}

// Screenshot saves a picture of the page at $TFRUN_TEST_SCREENSHOT, if that is set.
func (b *Browser) Screenshot() {
	b.t.Helper()
	if path := os.Getenv("TFRUN_TEST_SCREENSHOT"); path != "" {
		must(b.t, os.WriteFile(path, b.call("Page.captureScreenshot", nil).Data, 0o600))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
