package all

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sandbox"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// standIn copies a root to a private folder below scratch, in which its terraform_remote_state
// blocks read the planned outputs of other roots. It returns a host for the copy, and the folder to remove.
func standIn(ctx context.Context, scratch string, l *loan) (_ command.Host, folder string, err error) {
	host := l.host
	folder, err = os.MkdirTemp(scratch, "stand-in-")
	if err != nil {
		return host, "", err
	}
	copied, err := sandbox.OfRoot(ctx, filepath.Join(folder, "tree"), host.Dir, host.Env)
	if err != nil {
		return host, folder, err
	}
	for i, future := range l.futureStates {
		path := filepath.Join(folder, fmt.Sprint(i, ".tfstate"))
		if err := os.WriteFile(path, future.state(), 0o600); err != nil {
			return host, folder, err
		}
		module := copied.Path(filepath.Join(host.Dir, filepath.FromSlash(future.Module)))
		if err := sandbox.OverrideBlocks(module, engine.RemoteStateFromFile(future.Name, path)); err != nil {
			return host, folder, err
		}
	}
	host.Cwd = host.Dir
	host.Dir = copied.Path(host.Dir)
	host.Env = copied.Env
	host.RunsDir = filepath.Join(folder, "runs")
	return host, folder, nil
}

func (f futureState) state() []byte {
	stored := map[string]engine.StoredOutput{}
	for name, o := range f.outputs {
		kind := o.Kind
		if kind == nil {
			kind = jsontree.Marshal(shapeOf(o.Value))
		}
		stored[name] = engine.StoredOutput{Value: jsontree.Marshal(o.Value), Type: kind, Sensitive: o.Sensitive}
	}
	return engine.StateWithOutputs(stored)
}
