package upgrade

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// estate is the tree that is upgraded.
type estate struct {
	*survey.Tree
	// givenDir is Dir with its links as the user gave them, which is what abspath and path.cwd give.
	givenDir string
	// linkedLocks holds the lock files that a root reaches through a link.
	linkedLocks map[string]bool
}

// findEstate finds the roots under dir, and the local modules that each uses.
func findEstate(ctx context.Context, dir, dataDir string, exclude []string) (*estate, diags.Diagnostics) {
	e := &estate{Tree: survey.New(dir, dataDir), linkedLocks: map[string]bool{}}
	e.givenDir, _ = filepath.Abs(dir)
	problems := e.Walk(ctx, []string{e.Dir}, exclude)
	if problems.HasErrors() {
		return e, problems
	}
	for _, root := range e.Roots {
		if path := files.Physical(filepath.Join(root.Dir, engine.LockFileName)); filepath.Dir(path) != root.Dir {
			e.linkedLocks[path] = true
		}
	}
	var unused []string
	for _, f := range e.Unused {
		unused = append(unused, e.Rel(f.Dir))
	}
	if len(e.Roots) == 0 {
		problems.Fail(&diags.InvalidArgumentsError{}, "No root module found", fmt.Sprintf("There is no folder of configuration in %s, other than modules.", e.Dir))
	} else if len(unused) > 0 {
		problems.Warn("Some modules are used by no root", "They are left as they are: "+strings.Join(unused, ", ")+".")
	}
	return e, problems
}

// ownsAlone reports whether a file is directly in the root, and no link from a root elsewhere leads to it.
func (e *estate) ownsAlone(root *survey.Folder, path string) bool {
	return filepath.Dir(path) == root.Dir && !e.linkedLocks[path]
}
