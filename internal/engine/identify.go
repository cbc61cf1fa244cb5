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
func (req Request) identify(ctx context.Context, path string) (*Engine, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	program := &Engine{Path: path, Terminal: req.Terminal, Site: req.Site}
	cache := CacheDir(req.Env)
	itself := isEngineItself(path, cache)
	entry := cacheEntry(cache, path, ".json")

	var e *Engine
	text, err := os.ReadFile(entry)
	if cached := itself && err == nil && json.Unmarshal(text, &e) == nil && e != nil && e.Version != ""; !cached {
		e, err = program.probe(ctx, req.call())
		if err != nil {
			return nil, err
		}
		if itself {
			remember(entry, jsontree.Marshal(e))
		}
	}
	e.Path = path
	e.Terminal = req.Terminal
	e.Site = req.Site
	if !itself {
		e.Wrapper = &Wrapper{} // which Find fills in, if it chooses this one
	}
	if !e.Has(Supported) {
		return nil, fmt.Errorf("it is %s, and tfrun needs %s or later", e, oldestTerraform)
	}
	return e, nil
}

// cacheEntry is where a fact about the file is kept, or "".
func cacheEntry(cache, path, ending string) string {
	info, err := os.Stat(path)
	if err != nil || cache == "" {
		return ""
	}
	target, _ := filepath.EvalSymlinks(path)
	key := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%d", target, info.Size(), info.ModTime().UnixNano()))
	return filepath.Join(cache, "versions-v1", fmt.Sprintf("%x%s", key[:16], ending))
}

// remember may fail, and the next run then asks again.
func remember(entry string, fact []byte) {
	if entry != "" && os.MkdirAll(filepath.Dir(entry), 0o700) == nil {
		_ = files.Replace(entry, fact, 0o600)
	}
}

// ProbeFlag is a flag that no engine has.
const ProbeFlag = "-tfrun-probe"

// probe gives the engine a flag that it must refuse. That touches nothing, and
// its stream still opens with its name, its version and the stream's version.
func (e *Engine) probe(ctx context.Context, place Call) (*Engine, error) {
	place.Args = []string{"plan", "-json", ProbeFlag}
	out, err := e.Run(ctx, place)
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
// another engine in each folder.
func isEngineItself(path, cache string) bool {
	entry := cacheEntry(cache, path, ".itself")
	if known, err := os.ReadFile(entry); err == nil {
		return string(known) == "true"
	}
	itself := hasEngineCode(path)
	if info, err := os.Stat(path); err == nil && info.Size() > 1<<20 { // a script is read at once
		remember(entry, fmt.Append(nil, itself))
	}
	return itself
}

// hasEngineCode looks for a function of the engine's own, because packagers
// that patch a binary make its build information unreadable.
func hasEngineCode(path string) bool {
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
