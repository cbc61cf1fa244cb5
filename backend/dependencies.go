package backend

import (
	"fmt"
	"os"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/config"
)

// missingDependencies gives a reason to run init for each module and provider
// that is not installed.
func missingDependencies(f Folder, tree *config.Tree, providers []string, locks map[string]config.Locked) (reasons []string) {
	for _, call := range tree.Uninstalled {
		reasons = append(reasons, fmt.Sprintf("module %q is not installed", call))
	}
	for _, address := range providers {
		if slices.Contains(f.Unmanaged, address) {
			continue
		}
		lock, locked := locks[address]
		if _, err := os.Stat(lock.InstallDir(f.DataDir())); !locked || err != nil {
			reasons = append(reasons, fmt.Sprintf("provider %s is not installed", address))
		}
	}
	return reasons
}
