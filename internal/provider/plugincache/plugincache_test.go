package plugincache

import (
	"context"
	"testing"
)

func TestInitWithoutALockFileSparesProvidersInUse(t *testing.T) {
	dir := t.TempDir()
	running, starting := New(dir, "."), New(dir, ".")
	shares := func(hasLockFile bool) bool {
		defer starting.Release()
		shared, err := starting.Install(t.Context(), hasLockFile)
		if err != nil {
			t.Fatal(err)
		}
		return shared
	}
	if err := running.Use(t.Context()); err != nil {
		t.Fatal(err)
	}
	if shares(false) || !shares(true) {
		t.Error("only an init with a lock file may share a cache that is in use")
	}
	running.Release()
	if !shares(false) {
		t.Error("a free cache was not shared")
	}
}

func TestInitsTakeTurns(t *testing.T) {
	dir := t.TempDir()
	first := New(dir, ".")
	defer first.Release()
	if _, err := first.Install(t.Context(), true); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*retryDelay)
	defer cancel()
	if _, err := New(dir, ".").Install(ctx, true); err == nil {
		t.Error("a second init began")
	}
}
