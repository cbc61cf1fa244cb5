package clicmd

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/htmlview"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/views"
)

// openFileViews returns the views of -json-into, -markdown-into and -html-into.
func openFileViews(inv *invocation) (opened []views.View, problems diags.Diagnostics) {
	markdown := func(w io.Writer) views.View {
		view := views.NewMarkdown(w)
		view.ShowNoise = inv.options.ShowNoise
		return forOthers(inv, view)
	}
	for _, each := range []struct {
		flag, path string
		open       func(io.Writer) views.View
	}{
		{"json-into", inv.options.JSONInto, views.NewJSON},
		{"markdown-into", inv.options.MarkdownInto, markdown},
		{"html-into", inv.options.HTMLInto, func(w io.Writer) views.View { return forOthers(inv, htmlview.New(w)) }},
	} {
		if each.path == "" || each.flag == "json-into" && inv.document {
			continue
		}
		file, err := os.OpenFile(files.Resolve(inv.Host.Dir, each.path), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
		if err != nil {
			problems.Fail(&diags.InvalidArgumentsError{}, "Cannot write the file of -"+each.flag, err.Error()+".")
			continue
		}
		inv.closers = append(inv.closers, func() { file.Close() })
		opened = append(opened, each.open(file))
	}
	return opened, problems
}

// forOthers keeps from a view the diff that -show-sensitive has unmasked, which is for the terminal alone.
func forOthers(inv *invocation, view views.View) views.View {
	if !inv.options.ShowSensitive {
		return view
	}
	return views.Func(func(ctx context.Context, event views.Event) error {
		if ready, ok := event.(views.PlanReady); ok {
			ready.LoadDiff = nil
			event = ready
		}
		return view.Render(ctx, event)
	})
}

// writeDocument serves -json-into for a command that has printed its text and
// ended with the status. printJSON runs that command again, for its JSON document.
func writeDocument(ctx context.Context, inv *invocation, status int, printJSON func(context.Context, io.Writer) (*command.Result, error)) int {
	if inv.options.JSONInto == "" {
		return status
	}
	var document bytes.Buffer
	_, err := printJSON(ctx, &document)
	if status != 0 {
		err = nil // the user has seen it
	}
	err = cmp.Or(err, os.WriteFile(files.Resolve(inv.Host.Dir, inv.options.JSONInto), document.Bytes(), 0o600))
	if err != nil {
		var problems diags.Diagnostics
		problems.Fail(&diags.InvalidArgumentsError{}, "Cannot write the file of -json-into", err.Error()+".")
		return inv.conclude(ctx, problems, nil)
	}
	return status
}
