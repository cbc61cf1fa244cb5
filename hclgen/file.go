package hclgen

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tfrun-sdk/tfrun/diags"
)

// File is a companion of the configuration, such as user data.
type File struct {
	// Name is relative to the configuration, with forward slashes.
	Name    string
	Content []byte
	// Perm is 0o600 if zero, since such files often hold secrets.
	Perm fs.FileMode
}

// FileRef hands out expressions for a declared [File].
type FileRef struct {
	name   string
	isText bool
}

// File declares a file that [Config.Write] puts beside the configuration.
func (c *Config) File(f File) FileRef {
	f.Content = bytes.Clone(f.Content)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files = append(c.files, f)
	return FileRef{name: f.Name, isText: utf8.Valid(f.Content)}
}

// Path is the file's path, wherever the engine runs.
func (f FileRef) Path() Expr {
	if f.name == "" {
		return invalid("a FileRef is used before it is set")
	}
	return Template(reference("path", "module"), "/", f.name)
}

// Text is the file's content, which must be UTF-8. It is never taken as a template.
func (f FileRef) Text() Expr {
	if f.name != "" && !f.isText {
		return invalid("the file %q is not UTF-8; use its Base64", f.name)
	}
	return Call("file", f.Path())
}

// Base64 is the file's content, in Base64.
func (f FileRef) Base64() Expr { return Call("filebase64", f.Path()) }

// checkFiles holds names to what every system can store, so it ignores letter case.
func checkFiles(files []File, ds *diags.Diagnostics) {
	seen := map[string]bool{}
	for _, f := range files {
		name := strings.ToLower(f.Name)
		top, _, _ := strings.Cut(name, "/")
		endings := []string{".tf", ".tf.json", ".tofu", ".tofu.json", ".tfvars", ".tfvars.json", ".tfstate", ".tfstate.backup", ".tfstate.d"}
		switch {
		case !fs.ValidPath(f.Name) || name == "." || strings.ContainsAny(name, `\:*?"<>|`) || strings.ContainsFunc(name, unicode.IsControl):
			fail(ds, f.Name, "Invalid file name", "It must be a relative path with forward slashes, within the configuration's folder, that Windows too can store.")
		case strings.HasPrefix(top, ".terraform") || slices.ContainsFunc(endings, func(e string) bool { return strings.HasSuffix(top, e) }):
			fail(ds, f.Name, "Invalid file name", "The engine would take it for configuration, variables or state. Put it in a subfolder.")
		case seen[name]:
			fail(ds, f.Name, "Duplicate declaration", "A file of this name is declared more than once.")
		}
		seen[name] = true
	}
	for _, f := range files {
		for dir := path.Dir(f.Name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			if seen[strings.ToLower(dir)] {
				fail(ds, f.Name, "Invalid file name", "Its folder is declared as a file.")
			}
		}
	}
}
