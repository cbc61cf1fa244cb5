// Command htmlreport is a view plugin. It wraps an ordinary view, here the one behind
// -html-into, and saves its page when the run finishes.
//
//	go build ./examples/htmlreport
//	tfrun apply -view=./htmlreport
//
// The file is tfrun-report.html in the run's folder, or TFRUN_VIEW_REPORT.
package main

import (
	"bytes"
	"cmp"
	"context"
	"os"

	"github.com/tfrun-sdk/tfrun/htmlview"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

func main() {
	var page bytes.Buffer
	save := views.Func(func(_ context.Context, event views.Event) error {
		if _, finished := event.(views.Finished); !finished {
			return nil
		}
		defer page.Reset()
		return os.WriteFile(cmp.Or(os.Getenv("TFRUN_VIEW_REPORT"), "tfrun-report.html"), page.Bytes(), 0o600)
	})
	plugin.ServeView(views.Multi(htmlview.New(&page), save))
}
