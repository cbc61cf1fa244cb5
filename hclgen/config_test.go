package hclgen_test

import (
	"errors"
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/hclgen"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

var update = flag.Bool("update", false, "rewrite testdata/every-block.tf")

// everyBlock returns declarations that are independent of their order, and that the engines can apply.
func everyBlock(c *hclgen.Config) []func() {
	ref := hclgen.Ref
	second := hclgen.ProviderRef{Name: "random", Alias: "second"}
	require := func() {
		c.RequireProvider(hclgen.Requirement{Name: "random", Source: "hashicorp/random", Version: "~> 3.0"})
	}
	return []func(){
		require, require,
		func() { c.RequireVersion(">= 1.7") },
		func() { c.Backend("local", m{"path": "other.tfstate"}) },
		func() { c.Provider(hclgen.Provider{Name: "random"}) },
		func() { c.Provider(hclgen.Provider{Name: "random", Alias: "second"}) },
		func() {
			c.Provider(hclgen.Provider{
				Name:  "tls",
				Body:  m{"proxy": hclgen.Block{Body: m{"from_env": true}}},
				Extra: m{"proxy": hclgen.Block{Body: m{"from_env": false}}},
			})
		},
		func() {
			c.Variable(hclgen.Variable{
				Name: "size", Type: hclgen.Code("object({ n = optional(number, 2) })"), Default: m{}, Description: "${not code}", NotNullable: true,
				Validations: []hclgen.Condition{{Condition: hclgen.Code("var.size.n > 0"), ErrorMessage: "Too small."}},
			})
		},
		func() {
			c.Variable(hclgen.Variable{Name: "token", Default: hclgen.Null(), Sensitive: true})
		},
		func() {
			pets := c.Resource(hclgen.Resource{
				Type: "random_pet", Name: "pet", Count: ref("var.size.n"), Provider: second,
				Body: m{"length": hclgen.Code("count.index + 1"), "prefix": nil},
				Lifecycle: hclgen.Lifecycle{
					CreateBeforeDestroy: true, IgnoreChanges: []string{"separator", `keepers["a"]`}, ReplaceTriggeredBy: []hclgen.Expr{ref("terraform_data.each")},
					Postconditions: []hclgen.Condition{{Condition: hclgen.Code(`self.id != ""`), ErrorMessage: "No name."}},
				},
			})
			c.Export(hclgen.Output{Name: "pets", Value: hclgen.Call("length", pets.Splat().Attr("id"))})
			c.Moved(ref("random_pet.old"), pets)
		},
		func() { c.Moved(ref("random_pet.older"), ref("random_pet.old")) },
		func() {
			c.Resource(hclgen.Resource{Type: "terraform_data", Name: "each", ForEach: []string{"a", "b"}, Body: m{"input": ref("each.key")}})
		},
		func() { c.Resource(hclgen.Resource{Type: "terraform_data", Name: "none", ForEach: []string(nil)}) },
		func() { c.Resource(hclgen.Resource{Type: "terraform_data", Name: "zero", Count: 0}) },
		func() {
			number := c.Resource(hclgen.Resource{Type: "random_integer", Name: "n", Body: m{"min": 1, "max": 9}})
			c.Import(hclgen.Import{To: number, ID: "7,1,9"})
			c.ExportList("list", number.Attr("result"), 0)
		},
		func() {
			script := c.File(hclgen.File{Name: "data/${x} boot.sh", Content: []byte("echo ${HOME}\n")})
			file := c.Data(hclgen.Resource{Type: "local_file", Name: "f", Body: m{"filename": script.Path()}, DependsOn: []hclgen.Expr{ref("terraform_data.zero"), ref("module.child")}})
			c.ExportList("list", file.Attr("content"), script.Text())
		},
		func() {
			child := c.Module(hclgen.Module{
				Name: "child", Source: "./child", ForEach: m{"k": 1}, Inputs: m{"in": ref("each.value")},
				Providers: map[hclgen.ProviderRef]hclgen.ProviderRef{{Name: "random", Alias: "inner"}: second},
			})
			c.Output(hclgen.Output{Name: "child", Value: child.Index("k").Attr("out"), Sensitive: true})
		},
	}
}

func TestOutputIsTheSameInAnyOrder(t *testing.T) {
	golden := filepath.Join("testdata", "every-block.tf")
	for seed := range uint64(20) {
		var c hclgen.Config
		var group sync.WaitGroup
		steps := everyBlock(&c)
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(steps)) {
			group.Go(steps[i])
		}
		group.Wait()
		got, err := c.Bytes()
		if err == nil && *update {
			err = os.WriteFile(golden, got, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(contents(t, golden), string(got)); diff != "" {
			t.Fatal(diff)
		}
	}
}

func contents(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestMistakesAreDiagnostics(t *testing.T) {
	ref := hclgen.Ref
	resource := func(c *hclgen.Config, r hclgen.Resource) hclgen.Expr {
		r.Type, r.Name = "a_b", "c"
		return c.Resource(r)
	}
	with := func(r hclgen.Resource) func(*hclgen.Config) { return func(c *hclgen.Config) { resource(c, r) } }
	file := func(names ...string) func(*hclgen.Config) {
		return func(c *hclgen.Config) {
			for _, name := range names {
				c.File(hclgen.File{Name: name})
			}
		}
	}
	endless := m{}
	endless["b"] = hclgen.Block{Body: endless}
	for want, declare := range map[string]func(*hclgen.Config){
		"a_b.c: Duplicate":             func(c *hclgen.Config) { resource(c, hclgen.Resource{}); resource(c, hclgen.Resource{}) },
		"output.o: Duplicate":          func(c *hclgen.Config) { c.Output(hclgen.Output{Name: "o"}); c.ExportList("o", 1) },
		"terraform.backend: Duplicate": func(c *hclgen.Config) { c.Backend("s3", nil); c.Backend("pg", nil) },
		"required_version: Duplicate":  func(c *hclgen.Config) { c.RequireVersion("> 1"); c.RequireVersion("> 2") },
		"version constraint":           func(c *hclgen.Config) { c.RequireVersion("latest") },
		`"a.b" is not a valid name`:    func(c *hclgen.Config) { c.Local("a.b", 1) },
		"reserved":                     func(c *hclgen.Config) { c.Variable(hclgen.Variable{Name: "count"}) },
		"is not a type":                func(c *hclgen.Config) { c.Variable(hclgen.Variable{Name: "v", Type: hclgen.Code("strng")}) },
		"default cannot refer":         func(c *hclgen.Config) { c.Variable(hclgen.Variable{Name: "v", Default: c.Local("l", 1)}) },
		"needs a Source":               func(c *hclgen.Config) { c.Module(hclgen.Module{Name: "m"}) },
		"Declare a_b.typo":             func(c *hclgen.Config) { c.Moved(ref("a_b.old"), ref("a_b.typo")) },
		"needs To and ID":              func(c *hclgen.Config) { c.Import(hclgen.Import{}) },
		"local.a -> a_b.c -> local.a":  func(c *hclgen.Config) { c.Local("a", resource(c, hclgen.Resource{Count: ref("local.a")})) },
		"use its Base64":               func(c *hclgen.Config) { c.Local("a", c.File(hclgen.File{Name: "f", Content: []byte{0xff}}).Text()) },
		"Declare var.x":                with(hclgen.Resource{Body: m{"a": []any{m{"b": hclgen.Call("f", hclgen.Template("", ref("var").Attr("x")))}}}}),
		"Declare data.d_e.f":           with(hclgen.Resource{Body: m{"a": hclgen.Code("[for x in data.d_e.f.list : x.id]")}}),
		"Declare provider.a.west":      with(hclgen.Resource{Provider: hclgen.ProviderRef{Name: "a", Alias: "west"}}),
		"Declare rule.value":           with(hclgen.Resource{Body: m{"rule": hclgen.Dynamic{ForEach: ref("rule.value")}}}),
		"needs Count":                  with(hclgen.Resource{Body: m{"a": ref("count.index")}}),
		"cannot both":                  with(hclgen.Resource{Count: 1, ForEach: m{}}),
		"meta-argument":                with(hclgen.Resource{Body: m{"count": 2}}),
		"valid name for an argument":   with(hclgen.Resource{Body: m{"a = 1\nb": 2}}),
		"not string":                   with(hclgen.Resource{Body: "a = 1"}),
		"has a cycle":                  with(hclgen.Resource{Body: endless}),
		"takes references":             with(hclgen.Resource{DependsOn: []hclgen.Expr{hclgen.Call("f")}}),
		"IgnoreChanges":                with(hclgen.Resource{Lifecycle: hclgen.Lifecycle{IgnoreChanges: []string{"a # b"}}}),
		"../x: Invalid file name":      file("../x"),
		"take it for configuration":    file("extra.auto.TFVARS"),
		"a: Duplicate":                 file("A", "a"),
		"declared as a file":           file("a", "a/b"),
	} {
		var c hclgen.Config
		declare(&c)
		dir := filepath.Join(t.TempDir(), "new")
		err := c.Write(filepath.Join(dir, "main.tf"))
		if diags.KindOf(err) != diags.KindInvalidConfig || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s: something was written", want)
		}
	}
}

func TestExternal(t *testing.T) {
	var c hclgen.Config
	c.External("var.region")
	c.Local("a", []any{hclgen.Ref("var.region"), c.External("data.a_b.c").Attr("id")})
	if got, err := c.Bytes(); err != nil || !strings.Contains(string(got), "a = [var.region, data.a_b.c.id]") {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWriteLosesNothing(t *testing.T) {
	config := func(text string, names ...string) *hclgen.Config {
		var c hclgen.Config
		c.Local("text", text)
		for _, name := range names {
			c.File(hclgen.File{Name: name, Content: []byte(text)})
		}
		return &c
	}
	dir := testenv.Dir(t, "# by hand\n")
	if err := config("one").Write(filepath.Join(dir, "main.tf")); !errors.Is(err, fs.ErrExist) || contents(t, dir, "main.tf") != "# by hand\n" {
		t.Errorf("over a file written by hand: got %v", err)
	}

	path := filepath.Join(dir, "gen.tf")
	if err := errors.Join(config("zero").Write(path), config("one", "a").Write(path), os.Mkdir(filepath.Join(dir, "z"), 0o755)); err != nil {
		t.Fatal(err)
	}
	if err := config("two", "a", "b", "z").Write(path); err == nil {
		t.Fatal("a file replaced a folder")
	}
	names, _ := fs.Glob(os.DirFS(dir), "*")
	if got := strings.Join(names, " "); got != "a gen.tf main.tf z" || contents(t, dir, "a") != "one" || !strings.Contains(contents(t, path), "one") {
		t.Errorf("a failed write left %s, with a = %s", got, contents(t, dir, "a"))
	}
}
