package command

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
)

// pullState returns the state that the run uses. It is empty before the first apply.
func (r *run) pullState(ctx context.Context) ([]byte, error) {
	if path := r.Backend.StatePath; path != "" {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		var envelope struct {
			Encrypted json.RawMessage `json:"encryption_version"`
		}
		if !r.Engine.IsOpenTofu() || json.Unmarshal(text, &envelope) != nil || envelope.Encrypted == nil {
			return text, err
		}
		// Only the engine, with the folder's configuration, can decrypt it.
		return r.succeed(r.ask(ctx, "state", "", r.withVariables("state pull")))
	}
	return r.onState(ctx, "state pull")
}

// onState runs a subcommand against the run's own backend. That need not be the
// folder's: a saved plan brings its own, which is then set up in a scratch folder.
func (r *run) onState(ctx context.Context, subcommand string, args ...string) ([]byte, error) {
	if r.Standalone == nil {
		return r.succeed(r.ask(ctx, "state", "", r.withVariables(subcommand, args...)))
	}
	dir, err := os.MkdirTemp(r.private, "backend-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	settings, _ := jsontree.Parse(r.Standalone)
	block := map[string]any{"terraform": map[string]any{"backend": map[string]any{r.Backend.Type: struct{}{}}}}
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "main.tf.json"), jsontree.Marshal(block), 0o600),
		os.WriteFile(filepath.Join(dir, "settings.json"), jsontree.Marshal(withoutNulls(settings)), 0o600),
	)
	if err != nil {
		return nil, err
	}
	call := engine.Call{Dir: dir, Env: r.engineEnv().With("TF_DATA_DIR", ".terraform")}
	if r.Backend.Type == "local" {
		call.Env = call.Env.With("TF_WORKSPACE", backend.DefaultWorkspace) // the path is the workspace's own file
	}
	// With no plugins to be had, init sets up the backend and then fails on the
	// state's providers, which state commands do not need.
	call.Args = []string{"init", "-input=false", "-backend-config=settings.json", "-plugin-dir=."}
	_, initErr := r.succeed(r.Engine.Run(ctx, call))
	if _, err := os.Stat(filepath.Join(dir, ".terraform", "terraform.tfstate")); err != nil && initErr != nil {
		return nil, initErr
	}
	call.Args = slices.Concat(strings.Fields(subcommand), args)
	return r.succeed(r.Engine.Run(ctx, call))
}

func withoutNulls(node any) any {
	if object, ok := node.(map[string]any); ok {
		maps.DeleteFunc(object, func(_ string, v any) bool { return withoutNulls(v) == nil })
	}
	return node
}
