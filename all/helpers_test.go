package all_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// hostWith returns a host for a new folder with the files of a txtar archive.
func hostWith(t *testing.T, e testenv.Engine, archive string) command.Host {
	dir := t.TempDir()
	for _, file := range txtar.Parse([]byte(archive)).Files {
		testenv.Write(t, dir, file.Name, string(file.Data))
	}
	return command.Host{Dir: dir, Env: testenv.Env(t), Engine: e.Path(t)}
}

// outcomes gives each root as NAME=OUTCOME.
func outcomes(roots []all.Root) string {
	var words []string
	for _, root := range roots {
		words = append(words, root.Name+"="+root.Outcome())
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, result *all.Result, want string) {
	t.Helper()
	if got := outcomes(result.Roots); got != want {
		text, _ := json.MarshalIndent(result, "", " ")
		t.Fatalf("got  %s\nwant %s\n%s", got, want, text)
	}
}

// recorder approves as often as it may, and notes what it was asked.
type recorder struct {
	approvals int
	asked     []string
}

func (r *recorder) approve(_ context.Context, planned []all.Root) (bool, error) {
	r.asked = append(r.asked, outcomes(planned))
	return len(r.asked) <= r.approvals, nil
}

func (r *recorder) expect(t *testing.T, want ...string) {
	t.Helper()
	if got := strings.Join(r.asked, " | "); got != strings.Join(want, " | ") {
		t.Errorf("the approver was asked about %q, want %q", r.asked, want)
	}
}

func applyAll(t *testing.T, host command.Host) {
	t.Helper()
	if _, err := (all.Apply{Host: host, Args: all.ApplyArgs{AutoApprove: true}}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// stored gives an output in a root's local state, as JSON.
func stored(host command.Host, root, output string) string {
	var state struct {
		Outputs map[string]struct{ Value any }
	}
	text, _ := os.ReadFile(filepath.Join(host.Dir, root, "terraform.tfstate"))
	_ = json.Unmarshal(text, &state) // no state has no outputs
	value, _ := json.Marshal(state.Outputs[output].Value)
	return string(value)
}
