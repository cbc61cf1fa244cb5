package upgrade_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/upgrade"
)

// The fixture is the record of the root "app", from an upgrade in which "broken"
// failed. Its stamp covers the tree's absolute path and its time expires, so the
// test takes those two from a run of its own.
func TestProgressOfVersion1IsResumed(t *testing.T) {
	t.Parallel()
	const fixture, name = "testdata/progress-v1", "a172cedcae47474b615c54d510a5d84a.json"
	dir, cache := t.TempDir(), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(fixture, "tree"))); err != nil {
		t.Fatal(err)
	}
	read := func(path string) (record map[string]any) {
		text, _ := os.ReadFile(path)
		if err := json.Unmarshal(text, &record); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		return record
	}
	tree := upgrade.Tree{
		Host: command.Host{Dir: dir, Env: testenv.Env(t, "TFRUN_CACHE_DIR="+cache), Engine: testenv.Terraform.Path(t)},
		Args: upgrade.Args{To: testenv.Terraform.Version},
	}
	_, err := tree.Run(t.Context())
	kept, _ := filepath.Glob(filepath.Join(cache, "upgrades-v1", "*", "roots", name))
	if len(kept) != 1 {
		t.Fatalf("found the records %v, after %v", kept, err)
	}
	record, current := read(filepath.Join(fixture, name)), read(kept[0])
	record["stamp"] = current["stamp"]
	record["time"] = current["time"]
	text, _ := json.Marshal(record)
	testenv.Write(t, filepath.Dir(kept[0]), name, string(text))

	result, _ := tree.Run(t.Context()) // "broken" fails again
	var got map[string]any
	text, _ = json.Marshal(result.Roots[0])
	if err := json.Unmarshal(text, &got); err != nil || !result.Roots[0].Resumed {
		t.Fatalf("the root was not resumed: %s", text)
	}
	for member, want := range record["root"].(map[string]any) {
		if !reflect.DeepEqual(got[member], want) {
			t.Errorf("%s is %v, want %v", member, got[member], want)
		}
	}
}
