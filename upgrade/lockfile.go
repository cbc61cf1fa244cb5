package upgrade

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// lockFileChange compares the lock file in root, if there is one, with the one that the
// target's init left in its copy. What was rehearsed is what -write keeps.
func lockFileChange(root, copied string) (change rewrite, warnings diags.Diagnostics) {
	before, _ := textfile.ReadRaw(filepath.Join(root, engine.LockFileName))
	after, _ := textfile.ReadRaw(filepath.Join(copied, engine.LockFileName))
	if len(before) == 0 || len(after) == 0 || bytes.Equal(before, after) {
		return rewrite{}, nil
	}
	if bytes.Contains(before, []byte("\r\n")) {
		after = bytes.ReplaceAll(bytes.ReplaceAll(after, []byte("\r\n"), []byte("\n")), []byte("\n"), []byte("\r\n"))
	}
	old, _ := config.ParseLocks(before)
	now, _ := config.ParseLocks(after)
	change = rewrite{before, after, []Edit{{Old: lockText(old), New: lockText(now)}}}

	// A provider is the same one under another registry's name.
	was := map[string]string{}
	for address, lock := range old {
		_, name, _ := strings.Cut(address, "/")
		was[name] = lock.Version
	}
	for _, address := range slices.Sorted(maps.Keys(now)) {
		if _, name, _ := strings.Cut(address, "/"); was[name] != "" && was[name] != now[address].Version {
			warnings.Warn(fmt.Sprintf("The provider %s goes from %s to %s", name, was[name], now[address].Version),
				"The target did not keep the locked version. To change one thing at a time, pin it in required_providers.")
		}
	}
	return change, warnings
}

// lockText lists the locked providers by registry.
func lockText(locks map[string]config.Locked) string {
	var parts []string
	last := ""
	for _, address := range slices.Sorted(maps.Keys(locks)) {
		registry, name, _ := strings.Cut(address, "/")
		if registry != last {
			name = registry + ": " + name
			last = registry
		}
		parts = append(parts, name+" "+locks[address].Version)
	}
	return strings.Join(parts, ", ")
}
