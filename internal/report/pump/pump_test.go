package pump

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfrun-sdk/tfrun/views"
)

func TestEventsArriveInOrderAfterAPanic(t *testing.T) {
	var got []string
	p := New(t.Context(), views.Func(func(_ context.Context, event views.Event) error {
		got = append(got, event.Header().Message)
		if len(got) == 2 {
			panic("oops")
		}
		return nil
	}))
	defer p.Close()
	for i := range 5 {
		p.Send(views.Log{Meta: views.Meta{Message: strconv.Itoa(i)}})
	}
	if err := p.Flush(t.Context(), time.Minute); err != nil || strings.Join(got, "") != "01234" || !strings.Contains(p.Err().Error(), "oops") {
		t.Errorf("got %v, %v and %v", got, err, p.Err())
	}
}

func TestFlushGivesUpOnABlockedView(t *testing.T) {
	for name, c := range map[string]struct {
		excused, cancelled bool
		least, most        time.Duration
		fails              bool
	}{
		"blocked":           {least: 10 * time.Second, most: 11 * time.Second, fails: true},
		"waiting for tfrun": {excused: true, least: time.Minute, most: 61 * time.Second},
		"after a cancel":    {excused: true, cancelled: true, least: 3 * time.Second, most: 4 * time.Second, fails: true},
	} {
		// The clock in here is not the real one.
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			p := New(ctx, views.Func(func(ctx context.Context, _ views.Event) error {
				select {
				case <-ctx.Done():
				case <-time.After(time.Minute):
				}
				return nil
			}))
			defer p.Close()
			if c.excused {
				defer p.Excuse()()
			}
			if c.cancelled {
				cancel()
			}
			began := time.Now()
			p.Send(views.Log{})
			err := p.Flush(ctx, 10*time.Second)
			if waited := time.Since(began); (err != nil) != c.fails || waited < c.least || waited > c.most {
				t.Errorf("%s: %v after %v", name, err, waited)
			}
		})
	}
}
