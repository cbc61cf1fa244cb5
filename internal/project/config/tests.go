package config

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// DefaultTestDir is where the engines look for test files, besides the root module.
const DefaultTestDir = "tests"

// Tests reads the test files in the root module and in dir, as a module that has their Files
// and their Calls. Each call is named as init records it, such as "test.tests.service.prepare".
func (r *Reader) Tests(dir string, openTofu bool) *Module {
	tests := newModule(r.root)
	dirs := []string{"."}
	if dir = filepath.Clean(dir); dir != "." {
		dirs = append(dirs, dir)
	}
	for _, dir := range dirs {
		entries, _ := os.ReadDir(files.Resolve(r.root, dir)) // most roots have no such folder
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); isTestFile(entry.Name(), openTofu) && r.file(path).file != nil {
				tests.decodeTest(path, r.file(path).file)
			}
		}
	}
	return tests
}

// IsTestFile reports whether either engine knows a test file by the name.
func IsTestFile(name string) bool { return isTestFile(name, true) }

func isTestFile(name string, openTofu bool) bool {
	stem, isHCL := strings.CutSuffix(name, ".hcl")
	stem, isJSON := strings.CutSuffix(stem, ".json")
	kind := filepath.Ext(stem)
	return isHCL != isJSON && !strings.HasPrefix(name, ".") && (kind == ".tftest" || kind == ".tofutest" && openTofu)
}

func (m *Module) decodeTest(path string, file *hcl.File) {
	m.Files = append(m.Files, file)
	key := "test." + strings.ReplaceAll(filepath.ToSlash(strings.TrimSuffix(path, ".tftest.hcl")), "/", ".")
	for _, run := range Blocks(file.Body, "run", "name") {
		for _, block := range Blocks(run.Body, "module") {
			m.decodeCall(&hcl.Block{Labels: []string{key + "." + run.Labels[0]}, Body: block.Body, DefRange: block.DefRange})
		}
	}
}
