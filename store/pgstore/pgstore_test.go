//go:build servers

package pgstore_test

import (
	"context"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/store"
	"github.com/tfrun-sdk/tfrun/store/pgstore"
	"github.com/tfrun-sdk/tfrun/store/storetest"
)

// careless looks at what a write expects, and only then writes.
type careless struct{ store.Store }

func (c careless) Write(ctx context.Context, change store.Change) error {
	if err := c.Store.Write(ctx, store.Change{Expect: change.Expect}); err != nil {
		return err
	}
	change.Expect = nil
	return c.Store.Write(ctx, change)
}

func TestItKeepsTheStoresPromises(t *testing.T) {
	db, err := pgstore.Open(testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := storetest.Check(t.Context(), db); err != nil {
		t.Error(err)
	}
	if err := storetest.Check(t.Context(), careless{db}); err == nil || !strings.HasPrefix(err.Error(), "races: ") {
		t.Errorf("a store whose writes are not atomic: %v", err)
	}
}
