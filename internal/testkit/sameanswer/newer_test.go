//go:build newer

package sameanswer

import (
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// TestNewerEngines needs engines that conda-forge does not have. Put them in the
// test cache, as terraform-1.16.0/bin/terraform and opentofu-1.12.6/bin/tofu.
func TestNewerEngines(t *testing.T) {
	t.Parallel()
	engines := []testenv.Engine{{Name: "terraform", Version: "1.16.0"}, {Name: "tofu", Version: "1.12.6"}}
	for _, folder := range []string{"core", "newer"} {
		compareAll(t, folder, func(s scene) []testenv.Engine { return s.allowed(engines) })
	}
}
