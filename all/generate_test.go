package all_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/roots"
)

const plantedToken = "PlantedToken4711"

// repository is a random one, whose roots are in an order that they can be applied in.
type repository struct {
	t      *testing.T
	random *rand.Rand
	dir    string
	roots  []*generatedRoot
	// editable lists the files that have the word "v1" in them.
	editable []string
}

type generatedRoot struct {
	dir      string
	variants []string
	inputs   map[string]roots.Input
	text     strings.Builder
}

// outputValues has an output of each type. Those that hold local.mark change when their root is edited.
var outputValues = map[string]string{
	"text":    `local.mark`,
	"number":  `length(local.mark)`,
	"flag":    `length(local.mark) > 2`,
	"list":    `tolist(["a", local.mark])`,
	"set":     `toset(["a", "b"])`,
	"table":   `tomap({ a = "b", mark = local.mark })`,
	"nested":  `{ zones = toset([local.mark]), ports = tolist([1, 2]), none = null }`,
	"empty":   `slice(tolist(["a"]), 0, 0)`,
	"unknown": `terraform_data.replaced.id`,
	"parts":   `split("-", terraform_data.replaced.id)`,
	"secret":  `join("", ["Plan", "tedPassword", local.mark])`,
	"url":     `"db://app:${var.token}@host/${local.mark}"`,
}

func pick[T any](r *repository, among ...T) T { return among[r.random.IntN(len(among))] }

func (r *repository) write(path, text string) {
	testenv.Write(r.t, r.dir, path, text)
	if strings.Contains(text, "v1") {
		r.editable = append(r.editable, path)
	}
}

func (r *repository) link(path, target string) {
	path = filepath.Join(r.dir, path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(target, path)); err != nil {
		r.t.Fatal(err)
	}
}

func generateRepository(t *testing.T, random *rand.Rand) *repository {
	r := &repository{t: t, random: random, dir: t.TempDir()}
	r.write(".gitignore", ".terraform*\nterraform.tfstate*\n")
	r.write("shared.tf", `locals { shared = "v1" }`)
	r.write("modules/reader/main.tf", "variable \"path\" {}\noutput \"text\" { value = \"v1 ${file(var.path)}\" }\n")
	r.write("modules/lookup/main.tf", `
variable "name" {}
data "terraform_remote_state" "it" {
  backend = "local"
  config  = { path = "../${var.name}/terraform.tfstate" }
}
output "all" { value = data.terraform_remote_state.it.outputs }`)
	count := 2 + random.IntN(3)
	for i := range count {
		r.addRoot(fmt.Sprint("r", i), i == count-1 && random.IntN(2) == 0)
	}
	if !slices.ContainsFunc(r.roots, func(root *generatedRoot) bool { return strings.Contains(root.text.String(), "local.shared") }) {
		r.link("live/r0/shared.tf", "../../shared.tf")
	}
	return r
}

func (r *repository) addRoot(name string, hasVariants bool) {
	root := &generatedRoot{dir: "live/" + name, variants: []string{""}, inputs: map[string]roots.Input{}}
	add := func(format string, args ...any) { fmt.Fprintf(&root.text, format+"\n", args...) }
	add(`locals { mark = "v1" }`)
	add(`variable "token" {}`)
	add(`variable "stage" { default = "" }`)
	add(`resource "terraform_data" "replaced" { triggers_replace = [local.mark, var.stage] }`)
	for _, output := range slices.Sorted(maps.Keys(outputValues)) {
		add("output %q {\nvalue = %s\nsensitive = %t\n}", output, outputValues[output], output == "secret")
	}
	values := []string{pick(r, `abspath(path.module)`, `fileset(path.module, "*.tf")`, `path.cwd`, `base64encode("T=${var.token};")`)}
	for i := range r.random.IntN(3) {
		values = append(values, r.readFile(root, fmt.Sprint(name, "_", i)))
	}
	for i := 0; i < 3 && len(r.roots) > 0; i++ {
		values = append(values, r.borrow(root, fmt.Sprint("lent", i)))
	}
	for i, value := range values {
		add(`resource "terraform_data" "v%d_" { %s = %s }`, i+2, pick(r, "input", "triggers_replace"), value)
	}
	manifest := map[string]any{"version": 1, "inputs": root.inputs, "secrets": map[string]string{"token": "TOKEN"}}
	if hasVariants {
		root.variants = []string{"a", "b"}
		variants := map[string]any{}
		for _, variant := range root.variants {
			variants[variant] = map[string]any{"workspace": variant, "var_files": []string{"env/" + variant + ".tfvars"}}
			r.write(root.dir+"/env/"+variant+".tfvars", `stage = "v1"`)
		}
		manifest["variants"] = variants
	}
	r.write(root.dir+"/tfrun.json", string(jsontree.Marshal(manifest)))
	r.write(root.dir+"/main.tf", root.text.String())
	r.roots = append(r.roots, root)
}

// borrow gives an expression for an output of an earlier root.
func (r *repository) borrow(root *generatedRoot, name string) string {
	lender, output := filepath.Base(pick(r, r.roots...).dir), pick(r, slices.Sorted(maps.Keys(outputValues))...)
	var value string
	switch r.random.IntN(3) {
	case 0:
		root.inputs[name] = roots.Input{Root: "../" + lender, Output: output}
		fmt.Fprintf(&root.text, "variable %q {}\n", name)
		value = "var." + name
	case 1:
		fmt.Fprintf(&root.text, "data \"terraform_remote_state\" %q {\nbackend = \"local\"\nconfig = { path = \"../%s/terraform.tfstate\" }\n}\n", name, lender)
		value = "data.terraform_remote_state." + name + ".outputs." + output
	default:
		fmt.Fprintf(&root.text, "module %q {\nsource = \"../../modules/lookup\"\nname = %q\n}\n", name, lender)
		value = "module." + name + ".all." + output
	}
	if output == "secret" || output == "url" {
		return fmt.Sprintf(pick(r, `%s`, `base64encode("#!/bin/sh\nS=${%s}")`, `jsonencode({ s = %s })`), value)
	}
	return value
}

// readFile makes a file outside the root, and gives an expression for its content.
func (r *repository) readFile(root *generatedRoot, name string) string {
	r.write("data/"+name+"/it.txt", "v1")
	path := "../../data/" + name + "/it.txt"
	expression := strconv.Quote(path)
	switch r.random.IntN(8) {
	case 0:
		expression = fmt.Sprintf(`format("%%s/../../data/%%s/it.txt", path.module, %q)`, name)
	case 1:
		r.write(root.dir+"/"+name+".auto.tfvars", name+" = "+expression)
		fmt.Fprintf(&root.text, "variable %q {}\n", name)
		expression = "var." + name
	case 2:
		r.write(root.dir+"/"+name+".yaml", "code: "+path)
		expression = fmt.Sprintf(`"${path.module}/${yamldecode(file("%s.yaml")).code}"`, name)
	case 3:
		r.link("links/"+name, "../data/"+name)
		expression = fmt.Sprintf(`"../../links/%s/it.txt"`, name)
	case 4:
		expression = fmt.Sprintf(`base64decode(%q)`, base64.StdEncoding.EncodeToString([]byte(path)))
	case 5:
		expression = fmt.Sprintf(`join("/", ["..", "..", "data", lower(%q), "it.txt"])`, strings.ToUpper(name))
	}
	switch r.random.IntN(9) {
	case 0:
		fmt.Fprintf(&root.text, "module %q {\nsource = \"../../modules/reader\"\npath = %s\n}\n", name, expression)
		return "module." + name + ".text"
	case 1:
		r.write("templates/"+name+".tftpl", "v1 ${file(path)}")
		return fmt.Sprintf(`templatefile("../../templates/%s.tftpl", { path = %s })`, name, expression)
	case 2:
		fmt.Fprintf(&root.text, "data \"local_file\" %q { filename = %s }\n", name, expression)
		return "data.local_file." + name + ".content"
	case 3:
		return fmt.Sprintf(`[for name in fileset(dirname(%s), "*.txt") : filesha1("${dirname(%[1]s)}/${name}")]`, expression)
	case 4:
		if !strings.Contains(root.text.String(), "local.shared") {
			r.link(root.dir+"/shared.tf", "../../shared.tf")
			fmt.Fprintln(&root.text, `output "shared" { value = local.shared }`)
		}
	}
	return pick(r, "file", "filemd5", "filebase64") + "(" + expression + ")"
}

// edit changes one file, a root's own as often as any other, and returns its path.
func (r *repository) edit() string {
	path := pick(r, pick(r, r.editable...), pick(r, r.roots[:len(r.roots)-1]...).dir+"/main.tf")
	text, err := os.ReadFile(filepath.Join(r.dir, path))
	if err != nil {
		r.t.Fatal(err)
	}
	testenv.Write(r.t, r.dir, path, strings.Replace(string(text), "v1", "v22", 1))
	return path
}
