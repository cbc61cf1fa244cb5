package sandbox

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// upwardPath matches a relative path that leaves its folder, as far as its first name: ../../build.
var upwardPath = regexp.MustCompile(`(?:\.\.[/\\]+)+[\pL\pN_.@+-]*[\pL\pN_]`)

// neighbours lists what the copied files lead to outside the copied folders, by a link or by
// naming a relative path. It leaves out those that are too large to copy.
func (s *Sandbox) neighbours(ctx context.Context) []string {
	const largestScanned = 1 << 20
	named := map[string]bool{}
	for _, top := range s.Copied {
		// The copy meets the same errors, and reports them.
		_ = walk(ctx, top, s.omits, folderLimit, func(path string, info fs.FileInfo) error {
			if info.Mode().Type() == fs.ModeSymlink {
				named[linkTarget(path)] = true
			} else if info.Mode().IsRegular() && info.Size() <= largestScanned {
				text, _ := os.ReadFile(path)
				for _, relative := range upwardPath.FindAllString(string(text), -1) {
					// A path starts at the file's own module, or at the root in which the engine runs.
					relative = strings.ReplaceAll(relative, `\`, "/")
					named[files.Physical(filepath.Join(filepath.Dir(path), relative))] = true
					named[files.Physical(filepath.Join(s.Copied[0], relative))] = true
				}
			}
			return nil
		})
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(named)), func(path string) bool {
		return s.holds(path) || walk(ctx, path, s.omits, neighbourLimit, func(string, fs.FileInfo) error { return nil }) != nil
	})
}
