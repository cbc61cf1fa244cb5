package all_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// released returns a host for a copy of what 57c2ae9 stored for `all apply -run-id=deploy-1`
// and then `all plan -var=size=2 -out-dir=../plans`.
func released(t *testing.T) command.Host {
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.CopyFS(top, os.DirFS("testdata/57c2ae9")))

	// Under TFRUN_STATE_DIR a folder's journals are found by its path, which was /srv/x.
	homes, _ := filepath.Glob(filepath.Join(top, "state", "folders-v1", "*"))
	for _, home := range homes {
		var folder struct{ Path string }
		text, err := os.ReadFile(filepath.Join(home, "folder.json"))
		must(t, err)
		must(t, json.Unmarshal(text, &folder))
		path := strings.Replace(folder.Path, "/srv/x", top, 1)
		testenv.Write(t, home, "folder.json", fmt.Sprintf(`{"path":%q}`, path))
		must(t, os.Rename(home, filepath.Join(filepath.Dir(home), fmt.Sprintf("%.12x", sha256.Sum256([]byte(path))))))
	}
	env := testenv.Env(t, "TFRUN_STATE_DIR="+filepath.Join(top, "state"))
	return command.Host{Dir: filepath.Join(top, "repository"), Env: env, Engine: testenv.OpenTofu.Path(t)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAReleasedRecordOfACommandOpens(t *testing.T) {
	t.Parallel()
	apply := all.Apply{Host: released(t), Args: all.ApplyArgs{AutoApprove: true, RunID: "deploy-1"}}
	result, err := apply.Run(t.Context())
	must(t, err)
	expect(t, result, "network=applied app=applied")

	apply.Args.Vars = arguments.Vars{arguments.Text("size", "3")}
	if _, err := apply.Run(t.Context()); diags.KindOf(err) != diags.KindInvalidArguments || stored(apply.Host, "network", "size") != "1" {
		t.Errorf("the id was used with another value: %v", err)
	}
}

func TestAReleasedFolderOfPlansApplies(t *testing.T) {
	t.Parallel()
	host := released(t)
	result, err := all.Apply{Host: host, Args: all.ApplyArgs{PlanDir: "../plans"}}.Run(t.Context())
	must(t, err)
	expect(t, result, "network=applied app=applied")
	if got := stored(host, "app", "size"); got != `"2"` {
		t.Errorf("the output is %s", got)
	}
}
