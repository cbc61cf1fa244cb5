package plugin

import (
	"os"

	"github.com/tfrun-sdk/tfrun/internal/provider/broker"
	"github.com/tfrun-sdk/tfrun/internal/run"
)

// Helper lets this program be its own helper, and returns the value for
// [Broker.Helper]. Call it first in main: when the program has been started as
// the helper, it does that work and then exits.
func Helper() string {
	roles := map[string]func() error{
		broker.HelperArgument: func() error { return broker.RunHelper(os.Stdin, os.Stdout) },
		run.StandbyArgument:   func() error { return run.Standby(os.Stdin) },
	}
	if len(os.Args) == 2 && roles[os.Args[1]] != nil {
		if roles[os.Args[1]]() != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	program, _ := os.Executable() // without it, applies run the plain way
	return program
}
