package views

import (
	"context"
	"errors"
	"fmt"
)

// View receives a run's events. Calls for one run are serial and in order,
// starting with [Version] and ending with [Finished]. They happen beside the
// run: a view that is slow, fails or panics costs a warning, and goes on
// receiving events.
type View interface {
	Render(ctx context.Context, event Event) error
}

// Func adapts a function to a View.
type Func func(ctx context.Context, event Event) error

// Render calls f.
func (f Func) Render(ctx context.Context, event Event) error { return f(ctx, event) }

// Multi gives each event to the views in turn. One that fails or panics does not
// keep the event from the others. Nil views are passed over.
func Multi(views ...View) View {
	return Func(func(ctx context.Context, event Event) error {
		var errs []error
		for _, view := range views {
			if view != nil {
				errs = append(errs, render(ctx, view, event))
			}
		}
		return errors.Join(errs...)
	})
}

func render(ctx context.Context, view View, event Event) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the view panicked: %v", cause)
		}
	}()
	return view.Render(ctx, event)
}
