package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testenv"
)

const module = "github.com/tfrun-sdk/tfrun/"

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = filepath.Join(testenv.Root(), dir), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, &stderr)
	}
	return string(out)
}

// The table in docs/architecture.md is the rule: a package may depend, directly
// or through an internal one, only on the rows above its own.
func TestImportsPointUpTheLayoutTable(t *testing.T) {
	_, table, _ := strings.Cut(readFile(t, "docs/architecture.md"), "## Layout")
	rows := map[string]int{}
	for i, row := range regexp.MustCompile("(?m)^\\| (`[^|]*) \\|").FindAllStringSubmatch(table, -1) {
		for _, name := range strings.Split(row[1], ", ") {
			rows[module+strings.Trim(name, "`")] = i
		}
	}
	for line := range strings.Lines(goCommand(t, ".", "list", "-f", `{{.ImportPath}} {{.Name}} {{join .Deps " "}}`, "./...")) {
		words := strings.Fields(line)
		own, listed := rows[words[0]]
		if !listed && words[1] != "main" && !strings.Contains(words[0], "/internal/") {
			t.Errorf("%s is public, and not in the table", words[0])
		}
		for _, dependency := range words[2:] {
			if row, ok := rows[dependency]; listed && (ok && row >= own || dependency == module+"internal/testenv") {
				t.Errorf("%s depends on %s", words[0], dependency)
			}
		}
	}
}

func TestTheSDKDoesNotCarryTemporal(t *testing.T) {
	if strings.Contains(readFile(t, "go.mod")+readFile(t, "go.sum"), "temporal") {
		t.Error("go.mod or go.sum mentions Temporal")
	}
}
