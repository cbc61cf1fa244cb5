package roots

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Revision is what git has of a selection.
type Revision struct {
	Commit string
	// Tracked has, by the name of each root, a hash of the files that git tracks in its folder
	// and in those of its local modules. Documents and other variants' files are left out.
	Tracked map[string]string
}

// Revision returns the zero value if the query's folder is in no checkout.
func (s Selection) Revision(ctx context.Context) Revision {
	r := s.repository
	if r == nil {
		return Revision{}
	}
	repo := checkout{top: r.tree.Dir, env: r.query.Env}
	found, err := repo.git(ctx, "", "rev-parse", "--show-toplevel", "HEAD")
	if err != nil {
		return Revision{}
	}
	top, commit, _ := strings.Cut(found, "\n")
	repo.top = files.Physical(top)
	entries, err := repo.paths(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return Revision{Commit: commit}
	}
	var paths []string
	byPath := map[string]string{}
	for _, entry := range entries {
		_, name, _ := strings.Cut(entry, "\t")
		paths = append(paths, filepath.Join(repo.top, filepath.FromSlash(name)))
		byPath[paths[len(paths)-1]] = entry
	}
	owned := newChanges(paths, r.tree, nil).owned
	revision := Revision{Commit: commit, Tracked: map[string]string{}}
	for _, root := range s.Roots {
		e, hash := r.byName[root.Name], sha256.New()
		for _, dir := range e.folder.Modules {
			for _, path := range owned[dir] {
				if r.isOwnFile(e, path) && !r.tree.Manifests.Ignores(path) {
					fmt.Fprintln(hash, byPath[path])
				}
			}
		}
		revision.Tracked[root.Name] = fmt.Sprintf("%x", hash.Sum(nil))
	}
	return revision
}
