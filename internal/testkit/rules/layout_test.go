package rules

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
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

// The table in docs/architecture.md is the rule: a package may import only from
// its own row and those above it.
func TestImportsPointUpTheLayoutTable(t *testing.T) {
	_, table, _ := strings.Cut(readFile(t, "docs/architecture.md"), "## Layout")
	table, _, _ = strings.Cut(table, "\n## ")
	rows := map[string]int{}
	for i, row := range regexp.MustCompile("(?m)^\\| (`[^|]*) \\|").FindAllStringSubmatch(table, -1) {
		for _, name := range strings.Split(row[1], ", ") {
			rows[strings.Trim(name, "`")] = i
		}
	}
	rowOf := func(importPath string) (row int, listed bool) {
		name, ours := strings.CutPrefix(importPath, module)
		for ; ours && name != "."; name = path.Dir(name) {
			if row, listed := rows[name]; listed {
				return row, true
			}
		}
		return 0, false
	}
	for line := range strings.Lines(goCommand(t, ".", "list", "-f", `{{.ImportPath}} {{.Name}} {{join .Imports " "}}`, "./...")) {
		words := strings.Fields(line)
		own, listed := rowOf(words[0])
		if !listed && words[1] != "main" {
			t.Errorf("%s is not in the table", words[0])
		}
		for _, imported := range words[2:] {
			if row, _ := rowOf(imported); listed && row > own {
				t.Errorf("%s imports %s", words[0], imported)
			}
		}
	}
}

// Only internal/engine spells the engine's variables and the flags that tfrun gives it.
func TestTheEnginesWordsHaveOneHome(t *testing.T) {
	spelled := regexp.MustCompile(`"(TF_[A-Z_]+=?|-(input|var-file|chdir|backend-config|plugin-dir|out|lock)=(false)?|-json|-no-color|-auto-approve)"`)
	// These play the engine's part or a user's, or print what a user typed.
	exempt := regexp.MustCompile(`^(internal/engine|internal/testkit|arguments|bench|examples|tools)/`)
	list := `{{range .GoFiles}}{{$.ImportPath}}/{{.}}{{"\n"}}{{end}}`
	for _, file := range strings.Fields(goCommand(t, ".", "list", "-f", list, "./...")) {
		name := strings.TrimPrefix(file, module)
		if found := spelled.FindString(readFile(t, name)); found != "" && !exempt.MatchString(name) {
			t.Errorf("%s spells %s", name, found)
		}
	}
}

func TestTheSDKDoesNotCarryTemporal(t *testing.T) {
	if strings.Contains(readFile(t, "go.mod")+readFile(t, "go.sum"), "temporal") {
		t.Error("go.mod or go.sum mentions Temporal")
	}
}
