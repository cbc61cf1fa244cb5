package views

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// View receives a run's events. Calls for one run are serial and in order,
// starting with [Version] and ending with [Finished]. They happen beside the
// run: a view that is slow, fails or panics costs a warning, and goes on
// receiving events.
//
// In a command over many roots, the events of their runs come in between, each with
// Meta.Root set. See [RootStarted] and [PerRoot].
type View interface {
	Render(ctx context.Context, event Event) error
}

// DiffView is a view that says ahead whether it will call [PlanReady.Diff] for a
// new plan. The engine then renders the diff while tfrun reads the plan, not after.
type DiffView interface {
	View
	ShowsDiff() bool
}

// Func adapts a function to a View.
type Func func(ctx context.Context, event Event) error

// Render calls f.
func (f Func) Render(ctx context.Context, event Event) error { return f(ctx, event) }

// Multi gives each event to the views in turn. One that fails or panics does not
// keep the event from the others. Nil views are passed over.
func Multi(views ...View) View { return &multi{views} }

type multi struct{ views []View }

func (m *multi) Render(ctx context.Context, event Event) error {
	var errs []error
	for _, view := range m.views {
		if view != nil {
			errs = append(errs, render(ctx, view, event))
		}
	}
	return errors.Join(errs...)
}

func (m *multi) ShowsDiff() bool {
	return slices.ContainsFunc(m.views, func(view View) bool {
		shower, ok := view.(DiffView)
		return ok && shower.ShowsDiff()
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
