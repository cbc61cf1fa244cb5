package plugin

import (
	"os"

	"github.com/tfrun-sdk/tfrun/internal/provider/broker"
)

// Helper lets this program be its own helper, and returns the value for
// [Broker.Helper]. Call it first in main: when the program has been started as
// the helper, it serves the providers and then exits.
func Helper() string {
	if len(os.Args) == 2 && os.Args[1] == broker.HelperArgument {
		if broker.RunHelper(os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	program, _ := os.Executable() // without it, applies run the plain way
	return program
}
