package rules

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// pages lists the manual.
func pages(t *testing.T) []string {
	found, err := fs.Glob(os.DirFS(testenv.Root()), "docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	return append(found, "README.md")
}

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```")

// blocks returns the text of the page's fenced blocks in these languages.
func blocks(t *testing.T, page string, languages ...string) (found []string) {
	for _, block := range fencedBlock.FindAllStringSubmatch(readFile(t, page), -1) {
		if slices.Contains(languages, block[1]) {
			found = append(found, block[2])
		}
	}
	return found
}

// prose returns the page without its fenced blocks.
func prose(t *testing.T, page string) string {
	return fencedBlock.ReplaceAllString(readFile(t, page), "")
}

// anchors returns the names that GitHub gives the page's headings.
func anchors(t *testing.T, page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(prose(t, page), -1) {
		names = append(names, strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(heading[1], "")), " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	code := regexp.MustCompile("`[^`\n]*`")
	links := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for _, page := range append(pages(t), "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md") {
		for _, link := range links.FindAllStringSubmatch(code.ReplaceAllString(prose(t, page), ""), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = path.Join(path.Dir(page), link[1])
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(), target)); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
		if page != "README.md" && !strings.Contains(readFile(t, "README.md"), "("+page+")") {
			t.Errorf("the README does not list %s", page)
		}
	}
}
