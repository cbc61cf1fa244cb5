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
	j, created, err := Store{Dir: root}.Create(info)
	if err != nil || !created {
		t.Fatal(created, err)
	}
	t.Cleanup(j.Release)
	return j
}

func events(t *testing.T, j *Journal) (all []string, size int64) {
	t.Helper()
	reader := j.Read()
	reader.Each(func(offset int64, event []byte) { all = append(all, fmt.Sprint(offset, string(event))) })
	return all, reader.Size()
}

func TestTakeOverDropsATornRecord(t *testing.T) {
	root := t.TempDir()
	first := create(t, root, Info{ID: "a"})
	_ = first.Append(7, []byte(`{"n":1}`))
	_, _ = first.events.WriteString(`[9,{"n":`)
	second, _ := Store{Dir: root}.Open("a")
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
	store := Store{Dir: root}
	store.Prune()
	left, err := store.List()
	if err != nil || len(left) != Keep+2 || left[0].ID != "unfinished" || left[1].ID != "kept-state" || left[2].ID != "0" {
		t.Fatal(len(left), err)
	}
	if _, err := store.Open("oldest"); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	named, created, err := store.Create(Info{ID: "named"})
	if err != nil || created {
		t.Fatal("a pruned id could run again", err)
	}
	if got, _ := events(t, named); !slices.Equal(got, []string{`-2"result"`}) {
		t.Error(got)
	}
}

func TestNewerFormatIsNamed(t *testing.T) {
	root := t.TempDir()
	_ = os.WriteFile(create(t, root, Info{ID: "a"}).Path("run.json"), []byte(`{"format": 3}`), 0o600)
	if _, _, err := (Store{Dir: root}).Create(Info{ID: "a"}); err == nil || !strings.Contains(err.Error(), "format 3") {
		t.Error(err)
	}
}

// Whatever happens to one byte of one file, what is read is what was written, or nothing.
func TestDamageIsNeverReadAsData(t *testing.T) {
	store := Store{Dir: t.TempDir()}
	written := create(t, store.Dir, Info{ID: "a", Operation: "apply"})
	if err := errors.Join(written.Append(7, []byte(`{"n":1}`)), written.Append(9, []byte(`{"n":2}`)), written.Finish([]byte(`{"n":3}`))); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{infoFile, EventsFile, ResultFile} {
		original, _ := os.ReadFile(written.Path(name))
		for i := range original {
			flipped := slices.Clone(original)
			flipped[i] ^= 1
			for _, damaged := range [][]byte{flipped, original[:i]} {
				_ = os.WriteFile(written.Path(name), damaged, 0o600)
				j, err := store.Open("a")
				if errors.Is(err, fs.ErrNotExist) {
					t.Fatalf("the run is forgotten when %s is %q", name, damaged)
				} else if err != nil {
					continue
				}
				got, _ := events(t, j)
				if result := j.Result(); j.Operation != "apply" || !strings.HasPrefix(`7{"n":1}9{"n":2}`, strings.Join(got, "")) || result != nil && string(result) != `{"n":3}` {
					t.Fatalf("%s as %q gave %+v, %v, %s", name, damaged, j.Info, got, result)
				}
			}
		}
		_ = os.WriteFile(written.Path(name), original, 0o600)
	}
	_ = os.Remove(written.Path(infoFile))
	if _, created, err := store.Create(Info{ID: "a"}); created || !errors.Is(err, ErrDamaged) {
		t.Errorf("without its description, the id could run again: %v", err)
	}
}
