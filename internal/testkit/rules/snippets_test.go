package rules

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// compileOnly says, for each snippet that is not run, what it would need. Every other one is run.
var compileOnly = map[string]string{
	"replicas-apply": "PostgreSQL and bubblewrap, with which examples/tenants runs the same",
	"fleet-Serve":    "a Temporal server and a git remote",
}

// A snippet is a Go block of the manual, which is always a whole file.
type snippet struct {
	// name is the page's and the first function's, such as "embedding-apply".
	name, text string
	functions  []string
}

func snippets(t *testing.T) (all []snippet) {
	function := regexp.MustCompile(`(?m)^func (?:\(.*?\) )?(\w+)`)
	for _, page := range pages(t) {
		for _, text := range blocks(t, page, "go") {
			s := snippet{text: text}
			for _, match := range function.FindAllStringSubmatch(text, -1) {
				s.functions = append(s.functions, match[1])
			}
			s.name = strings.TrimSuffix(path.Base(page), ".md") + "-" + cmp.Or(s.functions...)
			if slices.ContainsFunc(all, func(other snippet) bool { return other.name == s.name }) {
				t.Fatalf("%s has two snippets that start with the same function", page)
			}
			all = append(all, s)
		}
	}
	if len(all) == 0 {
		t.Fatal("no snippets found")
	}
	return all
}

// overlay returns a flag with which the go command sees these files, by their paths in the repository.
func overlay(t *testing.T, files map[string]string) string {
	temp, replace := t.TempDir(), map[string]string{}
	for name, text := range files {
		testenv.Write(t, temp, name, text)
		replace[filepath.Join(testenv.Root(), name)] = filepath.Join(temp, name)
	}
	text, _ := json.Marshal(map[string]any{"Replace": replace})
	testenv.Write(t, temp, "overlay.json", string(text))
	return "-overlay=" + filepath.Join(temp, "overlay.json")
}

func TestGoSnippetsCompile(t *testing.T) {
	files, packages := map[string]string{}, map[string][]string{}
	for _, s := range snippets(t) {
		dir := "."
		if strings.Contains(s.text, module+"fleet") {
			if testing.Short() { // that module's dependencies may have to be downloaded
				continue
			}
			dir = "fleet"
		}
		files[path.Join(dir, "manual", s.name, "snippet.go")] = s.text
		packages[dir] = append(packages[dir], "./manual/"+s.name)
	}
	for dir, names := range packages {
		// Listing with -export compiles, and links nothing.
		goCommand(t, dir, append([]string{"list", "-export", overlay(t, files)}, names...)...)
	}
}

// Each snippet runs as a process of its own, with real engines, in a new folder whose
// infra/main.tf is examples/hello. A main or a test function is simply called. What else
// a snippet needs is in testdata/manual/NAME.txtar:
//
//   - run.go joins the snippet's package. Its "func run(t *testing.T)" calls the snippet.
//   - want holds lines that the output must contain.
//   - Any other file goes into the folder. Those under infra/ take the place of examples/hello.
func TestGoSnippetsRun(t *testing.T) {
	terraform, tofu := testenv.Terraform.Path(t), testenv.OpenTofu.Path(t)
	search := strings.Join([]string{filepath.Dir(terraform), filepath.Dir(tofu), os.Getenv("PATH")}, string(os.PathListSeparator))
	toRun := slices.DeleteFunc(snippets(t), func(s snippet) bool { return compileOnly[s.name] != "" })
	program := buildSnippets(t, toRun)

	for _, s := range toRun {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			dir, setup := t.TempDir(), setupOf(t, s)
			if !slices.ContainsFunc(setup.files, func(f txtar.File) bool { return strings.HasPrefix(f.Name, "infra/") }) {
				testenv.Write(t, dir, "infra/main.tf", readFile(t, "examples/hello/main.tf"))
			}
			for _, file := range setup.files {
				testenv.Write(t, dir, file.Name, string(file.Data))
			}
			// The program goes by its own name, which also holds when it is started again as a helper or a plugin.
			link := filepath.Join(filepath.Dir(program), s.name)
			if err := errors.Join(os.Link(program, link), os.Link(program, link+".test")); err != nil {
				t.Fatal(err)
			}
			cmd := exec.CommandContext(t.Context(), link+".test")
			cmd.Dir, cmd.Env = dir, testenv.Env(t, "TFRUN_ENGINE="+terraform, "PATH="+search)
			out, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			for line := range strings.Lines(setup.want) {
				if !strings.Contains(string(out), strings.TrimSpace(line)) {
					t.Errorf("the output lacks %q:\n%s", strings.TrimSpace(line), out)
				}
			}
		})
	}
}

func TestNoSetupOutlivesItsSnippet(t *testing.T) {
	names, err := filepath.Glob("testdata/manual/*.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for name := range compileOnly {
		names = append(names, name)
	}
	all := snippets(t)
	for _, name := range names {
		if !slices.ContainsFunc(all, func(s snippet) bool { return s.name == strings.TrimSuffix(filepath.Base(name), ".txtar") }) {
			t.Errorf("the manual has no snippet for %s", name)
		}
	}
}

// A setup is what a snippet's txtar file holds.
type setup struct {
	run, want string
	files     []txtar.File
}

func setupOf(t *testing.T, s snippet) (found setup) {
	text, err := os.ReadFile(filepath.Join("testdata", "manual", s.name+".txtar"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	for _, file := range txtar.Parse(text).Files {
		switch file.Name {
		case "run.go":
			found.run = string(file.Data)
		case "want":
			found.want = string(file.Data)
		default:
			found.files = append(found.files, file)
		}
	}
	return found
}

// entryPoints returns a file that exports the snippet's main function as Main, and what the test calls as Run.
func entryPoints(t *testing.T, s snippet, hasRun bool) string {
	var main, run string
	for _, name := range s.functions {
		if name == "main" {
			main, run = "main()", "main()"
		} else if strings.HasPrefix(name, "Test") {
			run += fmt.Sprintf("t.Run(%q, %[1]s);", name)
		}
	}
	if hasRun {
		run = "run(t)"
	}
	if run == "" {
		t.Fatalf("nothing calls the snippet %s: give testdata/manual/%[1]s.txtar a run.go, or list it in compileOnly", s.name)
	}
	return fmt.Sprintf("package snippet\nimport \"testing\"\nfunc Main() { %s }\nfunc Run(t *testing.T) { %s }\n", main, run)
}

const snippetsProgram = `package main

import (
	"os"
	"path/filepath"
	"testing"
%s)

func test(run func(*testing.T)) {
	all := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(all, []testing.InternalTest{{Name: "Snippet", F: run}}, nil, nil)
}

func main() {
	self, _ := os.Executable()
	switch filepath.Base(self) {
%s	default:
		panic("no snippet is named " + self)
	}
}
`

// buildSnippets links all the snippets into one program, since linking is what takes the time.
// Under a snippet's name the program is that snippet's main, and under NAME.test it is its test.
func buildSnippets(t *testing.T, all []snippet) string {
	files := map[string]string{}
	var imports, cases strings.Builder
	for i, s := range all {
		dir, run := "manual/"+s.name, setupOf(t, s).run
		files[dir+"/snippet.go"] = regexp.MustCompile(`(?m)^package \w+$`).ReplaceAllString(s.text, "package snippet")
		files[dir+"/entry.go"] = entryPoints(t, s, run != "")
		if run != "" {
			files[dir+"/run.go"] = run
		}
		fmt.Fprintf(&imports, "s%d %q\n", i, module+dir)
		fmt.Fprintf(&cases, "case %q: s%d.Main()\ncase %q: test(s%[2]d.Run)\n", s.name, i, s.name+".test")
	}
	files["manual/main.go"] = fmt.Sprintf(snippetsProgram, &imports, &cases)
	program := filepath.Join(t.TempDir(), "snippets")
	goCommand(t, ".", "build", overlay(t, files), "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./manual")
	return program
}
