package arguments

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// Test holds the options of the engine's test command.
type Test struct {
	Vars Vars
	// Files limits the run to these test files, such as "tests/vpc.tftest.hcl".
	Files []string
	// Directory is where the test files are, besides the root module. Empty means "tests".
	Directory string
	// RunID is as in [Apply].
	RunID string
}

// Flags declares the command's flags.
func (t *Test) Flags() []Flag {
	toTest := []string{"test"}
	return append([]Flag{
		{Name: "filter", Argument: "FILE", Steps: toTest, Value: flagvalue.List(&t.Files), Help: "Run only this test file. Repeatable."},
		{Name: "test-directory", Argument: "DIR", Steps: toTest, Value: flagvalue.String(&t.Directory), Help: "Where the test files are."},
		runIDFlag(&t.RunID),
	}, t.Vars.Flags()...)
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (t Test) Validate() diags.Diagnostics {
	return slices.Concat(t.Vars.validate(), validateRunID(t.RunID))
}
