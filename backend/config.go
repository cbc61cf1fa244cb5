package backend

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/inputs"
)

// record is the backend that init last set up.
type record struct {
	Type   string
	Config map[string]any
}

func readRecord(f Folder) record {
	var file struct{ Backend record }
	if src, err := os.ReadFile(filepath.Join(f.DataDir(), "terraform.tfstate")); err == nil {
		_ = json.Unmarshal(src, &file) // a damaged record calls for init, which reports it
	}
	return file.Backend
}

// FromConfig finds the backend from the folder's configuration. It refuses a
// backend of another type than the folder was initialised with, unless args says
// what to do about that. Whether changed settings matter is left to init.
//
// The Backend is never nil.
func FromConfig(f Folder, args arguments.Backend) (*Backend, diags.Diagnostics) {
	// Mistakes in the configuration are the engine's to report.
	tree, _ := config.LoadTree(f.Dir, f.DataDir(), f.OpenTofu)
	recorded, declared := readRecord(f), ""
	kind := "local"
	if block := tree.Root.Backend; block != nil {
		kind, declared = block.Type, block.Type
	}
	b, problems := newBackend(f, kind, f.chosenWorkspace(), recorded.Config)
	given, more := inputs.ReadBackendConfig(f.Dir, args.Config)
	problems.Add(more...)

	switch {
	case args.Reconfigure || args.MigrateState || args.ForceCopy:
		b.InitReasons = append(b.InitReasons, "the backend is to be set up anew")
	case recorded.Type != "" && recorded.Type != declared:
		problems.Add(inputs.BackendChanged(fmt.Sprintf("The folder was initialised with the %q backend, and the configuration now uses %q.", recorded.Type, kind)))
	case recorded.Type == "" && declared != "":
		b.InitReasons = append(b.InitReasons, fmt.Sprintf("the %q backend is not set up", kind))
	case declared != "" && !given.Match(recorded.Config):
		b.InitReasons = append(b.InitReasons, "-backend-config differs from what the folder was initialised with")
	case declared == "" && len(args.Config) > 0:
		problems.Warn("No backend to configure",
			"-backend-config completes a backend block, and the configuration has none, so the state stays in a local file. Add the block, even an empty one.")
	}
	locks, _ := config.ReadLocks(f.Dir) // init reports a damaged lock file
	b.InitReasons = append(b.InitReasons, missingDependencies(f, tree, slices.Sorted(maps.Keys(tree.Providers(f.OpenTofu))), locks)...)
	return b, problems
}
