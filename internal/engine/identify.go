package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// identify learns what the program at path is. Starting an engine costs as much
// as a small plan, so the answer is cached under the file's identity.
func identify(ctx context.Context, path string, place Call) (*Engine, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	target, _ := filepath.EvalSymlinks(path)
	key := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%d", target, info.Size(), info.ModTime().UnixNano()))
	cache := CacheDir(place.Env)
	entry := filepath.Join(cache, "versions-v1", fmt.Sprintf("%x.json", key[:16]))

	var e *Engine
	text, err := os.ReadFile(entry)
	cached := cache != "" && err == nil && json.Unmarshal(text, &e) == nil && e != nil && e.Version != ""
	if !cached {
		e, err = probe(ctx, path, place)
		if err != nil {
			return nil, err
		}
	}
	if !cached && cache != "" && isEngineItself(path) {
		// If this fails, the next run asks again.
		_ = os.MkdirAll(filepath.Dir(entry), 0o700)
		_ = files.Replace(entry, jsontree.Marshal(e), 0o600)
	}
	e.Path = path
	if !e.Has(Supported) {
		return nil, fmt.Errorf("it is %s, and tfrun needs %s or later", e, oldestTerraform)
	}
	return e, nil
}

// probe gives the engine a flag that it must refuse. That touches nothing, and
// its stream still opens with its name, its version and the stream's version.
func probe(ctx context.Context, path string, place Call) (*Engine, error) {
	place.Args = []string{"plan", "-json", "-tfrun-probe"}
	out, err := (&Engine{Path: path}).Run(ctx, place)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(out.Stdout) {
		var hello struct{ Type, Terraform, Tofu, UI string }
		switch {
		case json.Unmarshal(line, &hello) != nil || hello.Type != "version":
		case hello.Tofu != "":
			return &Engine{Name: OpenTofu, Version: hello.Tofu, UI: hello.UI}, nil
		case hello.Terraform != "":
			return &Engine{Name: Terraform, Version: hello.Terraform, UI: hello.UI}, nil
		}
	}
	return nil, errors.New("it is neither OpenTofu nor Terraform " + oldestTerraform + " or later")
}

// isEngineItself is false for a version manager's shim, which may stand for
// another engine in each folder. It looks for a function of the engine's own,
// because packagers that patch a binary make its build information unreadable.
func isEngineItself(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	const chunk, overlap = 1 << 20, 128
	buffer := make([]byte, chunk+overlap)
	for offset := int64(0); err == nil; offset += chunk {
		var n int
		n, err = f.ReadAt(buffer, offset)
		for _, repository := range []string{"hashicorp/terraform", "opentofu/opentofu"} {
			if bytes.Contains(buffer[:n], []byte(repository+"/internal/command.(*ApplyCommand)")) {
				return true
			}
		}
	}
	return false
}
