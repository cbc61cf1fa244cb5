package moves_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/moves"
	"github.com/tfrun-sdk/tfrun/views"
)

// project is a folder that the plain engine has applied.
type project struct {
	t   *testing.T
	e   testenv.Engine
	dir string
	env []string
}

func applied(t *testing.T, e testenv.Engine, dir string, env ...string) project {
	t.Helper()
	p := project{t, e, dir, testenv.Env(t, env...)}
	p.engine("init")
	p.engine("apply", "-auto-approve")
	return p
}

func (p project) engine(args ...string) string {
	p.t.Helper()
	return p.e.Run(p.t, p.dir, p.env, args...)
}

func (p project) write(name, text string) { testenv.Write(p.t, p.dir, name, text) }

func (p project) host() command.Host {
	return command.Host{Dir: p.dir, Env: p.env, Engine: p.e.Path(p.t)}
}

// find also holds that the folder stays as it was, but for the file that the result names.
func (p project) find(args moves.Args) *moves.Result {
	p.t.Helper()
	before := p.files()
	result, err := moves.Find{Host: p.host(), Args: args}.Run(p.t.Context())
	if err != nil {
		p.t.Fatal(err)
	}
	if result.File != "" {
		before[result.File] = result.Blocks
	}
	if diff := cmp.Diff(before, p.files()); diff != "" {
		p.t.Errorf("the folder changed: %s", diff)
	}
	return result
}

func (p project) files() map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(p.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if files[path] = ""; err == nil && entry.Type().IsRegular() {
			var text []byte
			text, err = os.ReadFile(filepath.Join(p.dir, path))
			files[path] = string(text)
		}
		return err
	})
	if err != nil {
		p.t.Fatal(err)
	}
	return files
}

func (p project) shell(commands []string) {
	p.t.Helper()
	cmd := exec.Command("sh", "-e")
	cmd.Dir, cmd.Env, cmd.Stdin = p.dir, p.env, strings.NewReader(strings.Join(commands, "\n"))
	if out, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%v: %s\n%s", err, strings.Join(commands, "\n"), out)
	}
}

func (p project) plans(want string) {
	p.t.Helper()
	if out := p.engine("plan", "-no-color"); !strings.Contains(out, want) {
		p.t.Errorf("the plain engine does not say %q:\n%s", want, out)
	}
}

const onlyMoves = "0 to add, 0 to change, 0 to destroy"

func table(list []moves.Move) string {
	var b strings.Builder
	for _, m := range list {
		fmt.Fprintf(&b, "%s\t%s\n", m.From, m.To)
	}
	return b.String()
}

func expect(t *testing.T, result *moves.Result, verified bool, want ...string) {
	t.Helper()
	got := strings.FieldsFunc(strings.ReplaceAll(table(result.Moves), "\t", " "), func(r rune) bool { return r == '\n' })
	if !slices.Equal(got, want) || result.Verified != verified {
		t.Errorf("verified is %t, with %v left; moves: %s", result.Verified, result.Remaining, cmp.Diff(want, got))
	}
}

func TestCountToForEach(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		root := testenv.Case(t, "count-to-for-each")
		p := applied(t, e, filepath.Join(root, "before"))
		want, err := os.ReadFile(filepath.Join(root, "expected-moves.tsv"))
		if err := errors.Join(err, os.Rename(filepath.Join(root, "after", "workers", "main.tf"), filepath.Join(p.dir, "workers", "main.tf"))); err != nil {
			t.Fatal(err)
		}
		p.write("moved.tf", "# The user's own.\n")
		blocks := p.find(moves.Args{Write: true})
		p.plans(onlyMoves)
		p.engine("fmt", "-check", blocks.File)
		if err := os.Remove(filepath.Join(p.dir, "moved_2.tf")); err != nil {
			t.Fatal(err)
		}
		commands := p.find(moves.Args{Format: moves.StateMv})
		p.shell(commands.Commands)
		p.plans("No changes.")
		for _, result := range []*moves.Result{blocks, commands} {
			if got := table(result.Moves); got != string(want) || !result.Verified || len(result.Ambiguous)+len(result.Unmatched) > 0 {
				t.Errorf("got %+v", result.Report)
			}
		}
	})
}

func TestModulesAndRenames(t *testing.T) {
	t.Parallel()
	testenv.Each(t, []testenv.Engine{testenv.Terraform, testenv.OpenTofu, testenv.Terraform13}, func(t *testing.T, e testenv.Engine) {
		root := t.TempDir()
		testenv.Write(t, root, "name.txt", "outside")
		testenv.Write(t, root, "shared/main.tf", `
			variable "name" {}
			resource "null_resource" "n" { triggers = { name = var.name, path = path.module, cwd = path.cwd } }`)
		const rest = `
			resource "null_resource" "%s" { triggers = { name = file("../name.txt") } }
			resource "null_resource" "%s" { triggers = { name = "chained" } }
			module "app" {
			  source = "../shared"
			  %s
			}`
		testenv.Write(t, root, "live/main.tf", fmt.Sprintf(rest, "old", "first", `name = "a"`)+`
			resource "null_resource" "inline" { triggers = { name = "b", path = "../shared", cwd = path.cwd } }
			resource "null_resource" "keyed" {
			  for_each = { x = 1 }
			  triggers = { n = each.value }
			}`)
		p := applied(t, e, filepath.Join(root, "live"))
		p.write("main.tf", fmt.Sprintf(rest, "new", "third", "for_each = toset([\"a\", \"b\"])\nname = each.key")+`
			resource "null_resource" "keyed" {
			  for_each = { "it's $${HOME} $(x) \"\\\n\u202e" = 1 }
			  triggers = { n = each.value }
			}
			moved {
			  from = null_resource.first
			  to   = null_resource.second
			}`)
		// A fresh checkout has no data directory, and the rehearsal leaves none.
		if err := os.RemoveAll(filepath.Join(p.dir, ".terraform")); err != nil {
			t.Fatal(err)
		}
		result := p.find(moves.Args{})
		expect(t, result, true,
			`null_resource.first null_resource.third`,
			`null_resource.inline module.app["b"].null_resource.n`,
			`null_resource.keyed["x"] null_resource.keyed["it's $${HOME} $(x) \"\\\n\u202e"]`,
			`null_resource.old null_resource.new`,
			`module.app.null_resource.n module.app["a"].null_resource.n`)
		if len(result.Commands) > 0 {
			t.Errorf("blocks would do for %v", result.Commands)
		}
		p.engine("init")
		p.shell(p.find(moves.Args{Format: moves.StateMv}).Commands)
		p.plans("No changes.")
	})
}

// chain declares two resources for each name, the second of which only its parent tells apart.
func chain(kind, repetition string, names ...string) string {
	list, _ := json.Marshal(names)
	each, name, key := "count = length(local.names)", "local.names[count.index]", "count.index"
	if repetition == "for_each" {
		each, name, key = "for_each = toset(local.names)", "each.key", "each.key"
	}
	return fmt.Sprintf(`
		locals { names = %s }
		resource "terraform_data" "a" {
		  %[2]s
		  %[5]s = %[3]s
		}
		resource "terraform_data" "b" {
		  %[2]s
		  %[5]s = terraform_data.a[%[4]s].id
		}`, list, each, name, key, kind)
}

func TestAnItemLeavesAndAnotherArrives(t *testing.T) {
	t.Parallel()
	p := applied(t, testenv.Terraform, testenv.Dir(t, chain("input", "count", "x", "gone", "y")))
	want := []string{`terraform_data.a[0] terraform_data.a["x"]`, `terraform_data.a[2] terraform_data.a["y"]`,
		`terraform_data.b[0] terraform_data.b["x"]`, `terraform_data.b[2] terraform_data.b["y"]`}
	text := chain("input", "for_each", "new", "x", "y")
	// The last child left fits the new one, and under ignore_changes the engine would even agree.
	for _, text := range []string{text, strings.TrimSuffix(text, "}") + "lifecycle { ignore_changes = [input] }\n}"} {
		p.write("main.tf", text)
		result := p.find(moves.Args{DetailedExitCode: true})
		expect(t, result, false, want...)
		if got := fmt.Sprint(result.Unmatched[0], len(result.Unmatched), len(result.Ambiguous), len(result.Remaining), result.ExitCode); got !=
			`{terraform_data.a[1] [{terraform_data.a["new"] [input] []} {terraform_data.b["new"] [] [input]}] 0} 2 0 4 2` {
			t.Errorf("got %s", got)
		}
	}
}

// stateServer is an http backend that counts the requests that would change something.
func stateServer(t *testing.T) (block string, writes func() int) {
	var (
		mu    sync.Mutex
		text  []byte
		count int
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Method == http.MethodGet {
			_, _ = w.Write(text)
			return
		}
		if count++; r.Method == http.MethodPost {
			text, _ = io.ReadAll(r.Body)
		}
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf("backend \"http\" {\naddress = %[1]q\nlock_address = %[1]q\nunlock_address = %[1]q\n}", server.URL),
		func() int { mu.Lock(); defer mu.Unlock(); return count }
}

func TestShiftWithinCountNeedsCommands(t *testing.T) {
	t.Parallel()
	remote, writes := stateServer(t)
	for name, c := range map[string]struct {
		e                   testenv.Engine
		kind, settings, env string
	}{
		"workspace": {testenv.Terraform, "input", "", "TF_WORKSPACE=prod"},
		"http":      {testenv.Terraform, "triggers_replace", remote, "X="},
		"encrypted": {testenv.OpenTofu, "input", `encryption {
			key_provider "pbkdf2" "k" {
			  passphrase = "only-for-this-test"
			  iterations = 200000
			}
			method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
			state { method = method.aes_gcm.m }
		}`, "X="},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testenv.Dir(t, chain(c.kind, "count", "x", "gone", "y"))
			testenv.Write(t, dir, "settings.tf", "terraform {\n"+c.settings+"\n}")
			p := applied(t, c.e, dir, c.env)
			p.write("main.tf", chain(c.kind, "count", "x", "y"))
			before := writes()
			result := p.find(moves.Args{})
			if name == "http" && writes() != before {
				t.Error("the rehearsal wrote to the backend, or locked it")
			}
			expect(t, result, false, "terraform_data.a[2] terraform_data.a[1]", "terraform_data.b[2] terraform_data.b[1]")
			if got := fmt.Sprint(result.Remaining); result.Blocks != "" || got != "[{terraform_data.a_displaced[1] delete} {terraform_data.b_displaced[1] delete}]" {
				t.Errorf("left %s, with blocks %s", got, result.Blocks)
			}
			// The commands name their workspace themselves.
			bare := p
			bare.env = p.env[:len(p.env)-1]
			bare.shell(result.Commands)
			p.plans("0 to add, 0 to change, 2 to destroy")
		})
	}
}

func TestWhatBlocksCannotSay(t *testing.T) {
	t.Parallel()
	thing := func(name, value, extra string) string {
		return fmt.Sprintf("resource \"terraform_data\" %q {\ntriggers_replace = %s\n%s\n}\n", name, value, extra)
	}
	p := applied(t, testenv.Terraform, testenv.Dir(t,
		thing("left", "1", "")+thing("right", "2", "")+thing("off", "3", "")+thing("a", "4", "")+thing("z", "5", "")))
	p.write("main.tf", thing("left", "2", "")+thing("right", "1", "")+thing("off", "0", "count = 0")+thing("on", "3", "")+
		thing("z", "each.value", "for_each = { p = 4, q = 5 }"))
	want := []string{`terraform_data.a terraform_data.z["p"]`, "terraform_data.left terraform_data.right", "terraform_data.off terraform_data.on",
		"terraform_data.right terraform_data.left", `terraform_data.z terraform_data.z["q"]`}
	mixed := p.find(moves.Args{})
	expect(t, mixed, true, want...)
	if len(mixed.Commands) != 4 || strings.Count(mixed.Blocks, "moved {") != 2 {
		t.Errorf("got %s and %q", mixed.Blocks, mixed.Commands)
	}
	p.shell(p.find(moves.Args{Format: moves.StateMv}).Commands)
	p.plans("No changes.")
}

func TestSavedPlanWithRulesAndPins(t *testing.T) {
	t.Parallel()
	const text = `
		variable "size" { type = number }
		resource "terraform_data" "%[1]s" { input = { name = "%[1]s", size = var.size } }
		resource "terraform_data" "%[1]s_twin" { count = 2 }`
	p := applied(t, testenv.OpenTofu, testenv.Dir(t, fmt.Sprintf(text, "old")), "TF_VAR_size=9007199254740993")
	p.write("main.tf", fmt.Sprintf(text, "new"))
	p.engine("plan", "-out=saved")
	p.env = p.env[:len(p.env)-1]

	result := p.find(moves.Args{PlanFile: "saved"})
	expect(t, result, false)
	if got := fmt.Sprint(result.Ambiguous[0], result.Unmatched[0].Candidates[0], len(result.Ambiguous)); got !=
		"{terraform_data.old_twin[0] [{terraform_data.new_twin[0] [] []} {terraform_data.new_twin[1] [] []}] 0} {terraform_data.new [input.name] []} 2" {
		t.Errorf("got %s", got)
	}
	args, problems := moves.ParseArgs([]string{"-ignore=terraform_*:input.name", "-pin=terraform_data.old_twin=terraform_data.new_twin", "saved"})
	if problems.HasErrors() {
		t.Fatal(problems)
	}
	result = p.find(args)
	expect(t, result, false, "terraform_data.old terraform_data.new",
		"terraform_data.old_twin[0] terraform_data.new_twin[0]", "terraform_data.old_twin[1] terraform_data.new_twin[1]")
	if got := fmt.Sprint(result.Remaining); got != "[{terraform_data.new update}]" {
		t.Errorf("left %s", got)
	}
}

func TestInterruptedRehearsalLeavesNothing(t *testing.T) {
	t.Parallel()
	p := applied(t, testenv.Terraform, testenv.Dir(t, chain("input", "count", "x", "y")))
	p.write("main.tf", chain("input", "for_each", "x", "y"))
	before := p.files()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	host := p.host()
	var seen []string
	host.View = views.Func(func(_ context.Context, event views.Event) error {
		seen = append(seen, fmt.Sprintf("%T", event))
		if _, replanning := event.(views.Log); replanning {
			// This is also what a kill would leave.
			if diff := cmp.Diff(before, p.files()); diff != "" {
				t.Error(diff)
			}
			cancel()
		}
		return nil
	})
	result, err := moves.Find{Host: host, Args: moves.Args{Write: true}}.Run(ctx)
	if !errors.Is(err, context.Canceled) || result.Status != views.Cancelled || result.Verified || !cmp.Equal(before, p.files()) {
		t.Errorf("got %+v, %v", result, err)
	}
	if seen[0] != "views.Version" || seen[len(seen)-1] != "views.Finished" {
		t.Errorf("the view saw %v", seen)
	}
}

// No pinned provider has a data source that writes, as archive_file does, so a wrapper of the engine writes.
func TestWhatAPlanWritesStaysInTheRehearsal(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	const text = `
		module "m" { source = "../module" }
		locals { archive = "${path.module}/../build/out.zip" }
		resource "terraform_data" "%s" {}`
	testenv.Write(t, top, "live/main.tf", fmt.Sprintf(text, "old"))
	testenv.Write(t, top, "module/main.tf", "")
	for _, name := range []string{"live/out.zip", "live/files/out.zip", "module/out.zip", "build/out.zip"} {
		testenv.Write(t, top, name, "the user's")
	}
	p := applied(t, testenv.Terraform, filepath.Join(top, "live"))
	p.write("main.tf", fmt.Sprintf(text, "new"))
	wrapper := p.e.Wrapper(t, `if [ $2 = plan ]; then for d in . files ../module ../build; do echo new >${1#-chdir=}/$d/out.zip || exit 1; done; touch "$0.ran"; fi`)
	whole := project{t: t, dir: top}
	before := whole.files()
	result, err := moves.Find{Host: command.Host{Dir: p.dir, Env: p.env, Engine: wrapper}}.Run(t.Context())
	_, notRun := os.Stat(wrapper + ".ran")
	if err := errors.Join(err, notRun); err != nil {
		t.Fatal(err)
	}
	expect(t, result, true, "terraform_data.old terraform_data.new")
	if diff := cmp.Diff(before, whole.files()); diff != "" {
		t.Error(diff)
	}
}

// Each seed refactors many groups at once, in one configuration, and the truth is known by construction.
func TestRandomRefactoringsOnTheEngines(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		random := rand.New(rand.NewPCG(uint64(len(e.Name)), 6))
		var before, after strings.Builder
		truth, twins := map[string]string{}, 0
		for group := range 12 {
			var names []string
			for i := range 2 + random.IntN(3) {
				names = append(names, fmt.Sprintf("g%d-%d", group, i))
			}
			if group%4 == 0 {
				names[1], twins = names[0], twins+4
			}
			var order []int
			for _, i := range random.Perm(len(names)) {
				if i < 2 || random.IntN(3) > 0 {
					order = append(order, i)
				}
			}
			if random.IntN(3) == 0 {
				order = append(order, len(names))
			}
			layout := random.IntN(3)
			declare := func(b *strings.Builder, layout int, prefix string, order []int) (address func(resource string, position int) string) {
				values := map[string]string{}
				var list []string
				for position, i := range order {
					list = append(list, append(names, fmt.Sprint("new", group))[i])
					values[fmt.Sprint("k", position)] = list[position]
				}
				asList, _ := json.Marshal(list)
				asMap, _ := json.Marshal(values)
				name := fmt.Sprint(prefix, group)
				if layout == 2 {
					fmt.Fprintf(b, "module %q {\nsource = \"./m\"\nfor_each = %s\nname = each.value\n}\n", name, asMap)
					return func(r string, n int) string { return fmt.Sprintf(`module.%s["k%d"].terraform_data.%s`, name, n, r) }
				}
				each, value, key, format := fmt.Sprint("count = ", len(list)), string(asList)+"[count.index]", "count.index", "terraform_data.%s_%s[%d]"
				if layout == 1 {
					each, value, key, format = "for_each = "+string(asMap), "each.value", "each.key", `terraform_data.%s_%s["k%d"]`
				}
				fmt.Fprintf(b, "resource \"terraform_data\" \"%[1]s_a\" {\n%[2]s\ninput = %[3]s\n}\n"+
					"resource \"terraform_data\" \"%[1]s_b\" {\n%[2]s\ninput = { parent = terraform_data.%[1]s_a[%[4]s].id }\n}\n", name, each, value, key)
				return func(r string, n int) string { return fmt.Sprintf(format, name, r, n) }
			}
			from := declare(&before, random.IntN(3), "old", []int{0, 1, 2, 3}[:len(names)])
			to := declare(&after, layout, "new", order)
			for position, i := range order {
				if i < len(names) && (i > 1 || names[0] != names[1]) {
					truth[from("a", i)], truth[from("b", i)] = to("a", position), to("b", position)
				}
			}
		}
		dir := testenv.Dir(t, before.String())
		testenv.Write(t, dir, "m/main.tf", `
			variable "name" {}
			resource "terraform_data" "a" { input = var.name }
			resource "terraform_data" "b" { input = { parent = terraform_data.a.id } }`)
		p := applied(t, e, dir)
		p.write("main.tf", after.String())
		result := p.find(moves.Args{})
		got := map[string]string{}
		for _, m := range result.Moves {
			got[m.From.String()] = m.To.String()
		}
		if diff := cmp.Diff(truth, got); diff != "" || len(got) < 30 || len(result.Ambiguous) < twins {
			t.Errorf("%d moves and %d ambiguous, of %d twins: %s", len(got), len(result.Ambiguous), twins, diff)
		}
	})
}
