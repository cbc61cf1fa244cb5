package rules

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func pages(t *testing.T) []string {
	found, err := fs.Glob(os.DirFS(testenv.Root()), "docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	return append(found, "README.md")
}

// Each Go block is a whole file, compiled as a package of its own.
func TestGoSnippetsCompile(t *testing.T) {
	temp := t.TempDir()
	overlay, packages := map[string]string{}, map[string][]string{}
	for _, page := range pages(t) {
		for i, block := range regexp.MustCompile("(?ms)^```go\n(.*?)^```").FindAllStringSubmatch(readFile(t, page), -1) {
			dir, name := ".", fmt.Sprintf("%s-snippet-%d", strings.TrimSuffix(filepath.Base(page), ".md"), i+1)
			if strings.Contains(block[1], module+"fleet") {
				dir = "fleet"
			}
			testenv.Write(t, temp, name+".go", block[1])
			overlay[filepath.Join(testenv.Root(), dir, name, "snippet.go")] = filepath.Join(temp, name+".go")
			packages[dir] = append(packages[dir], "./"+name)
		}
	}
	if len(overlay) == 0 {
		t.Fatal("no snippets found")
	}
	text, _ := json.Marshal(map[string]any{"Replace": overlay})
	testenv.Write(t, temp, "overlay.json", string(text))
	for dir, names := range packages {
		// Listing with -export compiles, and links nothing.
		goCommand(t, dir, append([]string{"list", "-export", "-overlay", filepath.Join(temp, "overlay.json")}, names...)...)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	code := regexp.MustCompile("(?ms)^```.*?^```|`[^`\n]*`")
	for _, page := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`).FindAllStringSubmatch(code.ReplaceAllString(readFile(t, page), ""), -1) {
			if _, err := os.Stat(filepath.Join(testenv.Root(), filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		if page != "README.md" && !strings.Contains(readFile(t, "README.md"), "("+page+")") {
			t.Errorf("the README does not list %s", page)
		}
	}
}
