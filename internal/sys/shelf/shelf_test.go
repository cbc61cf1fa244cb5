//go:build unix

package shelf_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/shelf"
)

func TestPruneTakesTheOldestThatNobodyHolds(t *testing.T) {
	parent := t.TempDir()
	for name, age := range map[string]time.Duration{"held": 90, "oldest": 80, "older": 70, "old": 60, "new": 1} {
		dir := filepath.Join(parent, name)
		release, err := shelf.Hold(dir, "")
		used := time.Now().Add(-age * time.Hour)
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "data"), make([]byte, 100), 0o600), os.Chtimes(dir, used, used)); err != nil {
			t.Fatal(err)
		}
		if name != "held" {
			release()
		}
		defer release()
	}
	labels := func(shelves []shelf.Shelf) (all []string) {
		for _, s := range shelves {
			all = append(all, fmt.Sprint(s.Label, " ", s.InUse))
		}
		return all
	}
	for _, step := range []struct {
		limit int64
		want  []string
	}{{500, nil}, {300, []string{"oldest false", "older false"}}, {0, []string{"old false"}}} {
		if got := labels(shelf.Prune(step.limit, 24*time.Hour, parent)); !slices.Equal(got, step.want) {
			t.Errorf("to %d bytes: removed %q", step.limit, got)
		}
	}
	if got := labels(shelf.List(parent)); !slices.Equal(got, []string{"held true", "new false"}) {
		t.Errorf("left %q", got)
	}
}

func TestHoldGivesUpOnALinkToNowhere(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "one")
	if err := os.Symlink("nowhere", dir); err != nil {
		t.Fatal(err)
	}
	release, err := shelf.Hold(dir, "one")
	release()
	if !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
}

func TestAHeldShelfStaysWhileOthersPrune(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "one")
	var all sync.WaitGroup
	for worker := range 4 {
		all.Go(func() {
			for range 100 {
				release, err := shelf.Hold(dir, "one")
				if err != nil {
					t.Error(err)
					return
				}
				path := filepath.Join(dir, fmt.Sprint(worker))
				if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Remove(path)); err != nil {
					t.Error(err)
				}
				release()
				shelf.Prune(-1, 0, parent)
			}
		})
	}
	all.Wait()
}
