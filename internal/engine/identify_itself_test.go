package engine

import (
	"os"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// An engine that is not recognised is started once more in every run, to ask its version.
func TestEnginesAreToldFromOtherPrograms(t *testing.T) {
	for _, e := range testenv.Engines {
		if !hasEngineCode(e.Path(t)) {
			t.Errorf("%s is not recognised", e)
		}
	}
	if hasEngineCode(os.Args[0]) {
		t.Error("a program built on tfrun passes for an engine")
	}
}
