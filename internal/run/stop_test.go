package run

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestGraceBeginsAtTheCancel(t *testing.T) {
	// The clock in here is not the real one.
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		s := &session{host: Host{Grace: time.Second}}
		<-s.whenForced(ctx, func() bool { return false })
		if waited := time.Since(began); waited != 61*time.Second {
			t.Errorf("forced after %v", waited)
		}
	})
}
