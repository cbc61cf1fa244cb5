// Command htmlreport is a view plugin that writes a run as one HTML file, with
// its changes, its problems and a timeline of the apply. The page needs no other
// file, no script and no network.
//
//	go build ./examples/htmlreport
//	tfrun apply -view=./htmlreport
//
// The file is tfrun-report.html in the run's folder, or TFRUN_VIEW_REPORT.
package main

import (
	"cmp"
	"os"

	"github.com/tfrun-sdk/tfrun/plugin"
)

func main() {
	plugin.ServeView(&reporter{path: cmp.Or(os.Getenv("TFRUN_VIEW_REPORT"), "tfrun-report.html")})
}
