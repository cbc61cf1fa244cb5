package hclgen

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Write writes the configuration to path, such as "infra/main.tf", and the companion files beside it. It makes the
// folders that it needs, and refuses to replace a configuration that it did not write.
//
// Each file is replaced atomically, the configuration last. If the Config has a mistake nothing is written, and if a
// write fails the files before it are put back.
func (c *Config) Write(path string) error {
	text, files, err := c.render()
	if err != nil {
		return err
	}
	if ext := filepath.Ext(path); ext != ".tf" && ext != ".tofu" {
		return fmt.Errorf("the engine would not read %s: give the path of a file that ends in .tf", path)
	}
	old, err := textfile.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(old) > 0 && !bytes.HasPrefix(old, []byte(header)) {
		return fmt.Errorf("%s was not written by hclgen, and is left alone: %w", path, fs.ErrExist)
	}
	main := File{Name: filepath.Base(path), Content: text, Perm: 0o644}
	if info, err := os.Stat(path); err == nil {
		main.Perm = info.Mode().Perm()
	}

	var undo []func() error
	for _, f := range append(files, main) {
		restore, err := replace(filepath.Join(filepath.Dir(path), filepath.FromSlash(f.Name)), f)
		if err != nil {
			for _, restore := range slices.Backward(undo) {
				err = errors.Join(err, restore())
			}
			return err
		}
		undo = append(undo, restore)
	}
	return nil
}

// replace writes f at path, and returns how to take that back.
func replace(path string, f File) (restore func() error, err error) {
	restore = func() error { return os.Remove(path) }
	if info, err := os.Stat(path); err == nil {
		old, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		restore = func() error { return files.Replace(path, old, info.Mode().Perm()) }
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return restore, files.Replace(path, f.Content, cmp.Or(f.Perm.Perm(), 0o600))
}
