package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func create(t *testing.T, root string, info Info) *Journal {
	t.Helper()
	j, created, err := Create(root, info)
	if err != nil || !created {
		t.Fatal(created, err)
	}
	t.Cleanup(j.Release)
	return j
}

func events(t *testing.T, j *Journal) (all []string, size int64) {
	t.Helper()
	reader, err := j.Read()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	reader.Each(func(offset int64, event []byte) { all = append(all, fmt.Sprint(offset, string(event))) })
	return all, reader.Size()
}

func TestTakeOverDropsATornRecord(t *testing.T) {
	root := t.TempDir()
	first := create(t, root, Info{ID: "a"})
	_ = first.Append(7, []byte(`{"n":1}`))
	_, _ = first.events.WriteString(`[9,{"n":`)
	second, _ := Open(root, "a")
	if second.TryOwn() {
		t.Fatal("two owners at once")
	}
	first.Release()
	defer second.Release()
	_, size := events(t, second)
	if !second.TryOwn() || errors.Join(second.Resume(size), second.Append(9, []byte(`{"n":2}`))) != nil {
		t.Fatal("cannot take over")
	}
	if got, _ := events(t, second); !slices.Equal(got, []string{`7{"n":1}`, `9{"n":2}`}) {
		t.Error(got)
	}
}

func TestPrune(t *testing.T) {
	root := t.TempDir()
	ids := []string{"unfinished", "kept-state", "named", "oldest"}
	for n := range Keep {
		ids = append(ids, fmt.Sprint(n))
	}
	for n, id := range ids {
		j := create(t, root, Info{ID: id, Named: id == "named", Started: time.Unix(int64(n), 0)})
		if id == "kept-state" {
			_ = j.Write(KeptState, nil)
		}
		if id != "unfinished" {
			_ = j.Finish([]byte(`"result"`))
		}
		j.Release()
	}
	Prune(root)
	left, err := List(root)
	if err != nil || len(left) != Keep+2 || left[0].ID != "unfinished" || left[1].ID != "kept-state" || left[2].ID != "0" {
		t.Fatal(len(left), err)
	}
	if _, err := Open(root, "oldest"); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	named, created, err := Create(root, Info{ID: "named"})
	if err != nil || created {
		t.Fatal("a pruned id could run again", err)
	}
	if got, _ := events(t, named); !slices.Equal(got, []string{`-1"result"`}) {
		t.Error(got)
	}
}

func TestNewerFormatIsNamed(t *testing.T) {
	root := t.TempDir()
	_ = os.WriteFile(create(t, root, Info{ID: "a"}).Path("run.json"), []byte(`{"format": 2}`), 0o600)
	if _, _, err := Create(root, Info{ID: "a"}); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Error(err)
	}
}
