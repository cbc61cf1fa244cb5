package tfruntest

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sandbox"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// isolate copies the host's configuration into scratch, and returns a host that
// has no way to the original's state.
func isolate(ctx context.Context, host command.Host, scratch string) (command.Host, error) {
	root := files.Physical(host.Dir)
	if _, err := os.Stat(root); err != nil {
		return host, err
	}
	dataDir := backend.Folder{Dir: root, Env: host.Env}.DataDir()
	box := sandbox.Sandbox{Prefix: files.Physical(scratch), Copied: sandbox.Modules(root), Omit: func(path string) bool {
		isState := filepath.Dir(path) == root && strings.Contains(strings.ToLower(filepath.Base(path)), engine.StateFileName)
		return isState || path == dataDir
	}}
	if err := box.Fill(ctx); err != nil {
		return host, err
	}
	host.Dir = box.Path(root)
	host.Cwd = ""
	host.RunsDir = ""
	host.Env = environ.Or(host.Env).With(engine.EnvDataDir, engine.DefaultDataDir).With(engine.EnvWorkspace, engine.DefaultWorkspace)
	return host, sandbox.Override(host.Dir, engine.LocalBackendSettings)
}
