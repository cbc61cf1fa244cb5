package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Scratch is an empty folder in which the engine works apart from any user's configuration.
type Scratch struct {
	Engine *Engine
	Dir    string
	Env    environ.Env
}

// DataDir is where init puts its work.
func (s Scratch) DataDir() string { return filepath.Join(s.Dir, DefaultDataDir) }

// Run makes a short call in the folder.
func (s Scratch) Run(ctx context.Context, args []string) (Output, error) {
	return s.Engine.Run(ctx, Call{Dir: s.Dir, Env: s.Env.With(EnvDataDir, DefaultDataDir), Args: args})
}

// initWith writes a module that has only these settings, and one more file, and runs init.
func (s Scratch) initWith(ctx context.Context, settings map[string]any, name string, content []byte, flags []string) error {
	module := jsontree.Marshal(map[string]any{"terraform": settings})
	err := errors.Join(
		os.WriteFile(filepath.Join(s.Dir, "main.tf.json"), module, 0o600),
		os.WriteFile(filepath.Join(s.Dir, name), content, 0o600),
	)
	if err != nil {
		return err
	}
	out, err := s.Run(ctx, words("init", "-input=false", flags))
	if err != nil {
		return err
	}
	return out.Err(Place{Dir: s.Dir})
}

// InstallProviders installs the providers at the versions that the lock file selects.
func (s Scratch) InstallProviders(ctx context.Context, addresses []string, lockFile []byte, pluginDirs []string) error {
	required := map[string]any{}
	for i, address := range addresses {
		required[fmt.Sprint("p", i)] = map[string]string{"source": address}
	}
	flags := words("-backend=false", each("-plugin-dir=", pluginDirs))
	return s.initWith(ctx, map[string]any{"required_providers": required}, LockFileName, lockFile, flags)
}

// SetUpBackend connects the folder to a backend, for commands on its state.
// The settings are a JSON object.
func (s Scratch) SetUpBackend(ctx context.Context, kind string, settings []byte) error {
	var given map[string]any
	if err := jsontree.Decode(settings, &given); err != nil {
		return err
	}
	jsontree.Prune(given)
	literal := string(jsontree.Marshal(given))
	if s.Engine.Has(EvaluatesBackendFiles) {
		literal = strings.NewReplacer("${", "$${", "%{", "%%{").Replace(literal)
	}
	block := map[string]any{"backend": map[string]any{kind: struct{}{}}}
	// With no plugins to be had, init sets up the backend and then fails on the
	// state's providers, which those commands do not need.
	err := s.initWith(ctx, block, "settings.json", []byte(literal), []string{"-backend-config=settings.json", "-plugin-dir=."})
	if files.Exists(filepath.Join(s.DataDir(), StateFileName)) {
		return nil
	}
	return err
}
