package progress

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlySlowWorkIsToldAndOnlyAsItGetsFurther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told []string
		ctx := With(t.Context(), func(message string) { told = append(told, message) })
		var done Counter
		Track(ctx, "Quick", 0, done.Load)()
		end := Track(ctx, "Slow", 9000, done.Load)
		time.Sleep(10 * time.Second)
		done.Add(4000)
		time.Sleep(10 * time.Second)
		end()
		if want := []string{"Slow: 0 B of 9.0 kB", "Slow: 4.0 kB of 9.0 kB"}; !slices.Equal(told, want) {
			t.Errorf("got %q", told)
		}
	})
}
