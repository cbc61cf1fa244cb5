package roots

import (
	"context"
	"errors"
	"sync"
)

// workspaceLists asks once for the workspaces of each folder. It is safe for concurrent use.
type workspaceLists struct {
	list  func(context.Context, Root) ([]string, error)
	known sync.Map
}

func (w *workspaceLists) of(ctx context.Context, root Root) ([]string, error) {
	if w.list == nil {
		return nil, errors.New("its manifest takes the variants from them, and the query has no way to ask an engine")
	}
	once, _ := w.known.LoadOrStore(root.Dir, sync.OnceValues(func() ([]string, error) { return w.list(ctx, root) }))
	return once.(func() ([]string, error))()
}

// listWorkspacesAhead asks for several roots at once, since each may need an init.
func (r *repository) listWorkspacesAhead() {
	var asked []Root
	for _, folder := range r.tree.Roots {
		if m, _ := r.tree.Manifests.For(folder.Dir, folder.Declares); m.FromWorkspaces { // adding the root reports mistakes
			asked = append(asked, r.rootOf(folder.Dir, "", m.Listings(nil)[""]))
		}
	}
	Walk(asked, Unordered, 0, func(i, _ int) func() bool {
		return func() bool {
			_, err := r.workspaces(asked[i])
			return err == nil
		}
	})
}
