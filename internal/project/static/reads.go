package static

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
)

// Reads says which files a root may read, besides its configuration. Each text
// is a path from the root's folder, and may have [Unknown] parts.
type Reads struct {
	// Opened holds the paths that a function is given.
	Opened map[string]bool
	// Given holds the values of the arguments that are known to take a path.
	Given map[string]bool
	// Listed holds the patterns of fileset, each joined to its folder.
	Listed map[string]bool
	// Named holds every other text that a provider or a fetched module gets. Few are paths, but any may be.
	Named map[string]bool
	// Access holds those of the above that provider, ephemeral and connection blocks get. They are likely to be credentials.
	Access map[string]bool
	// Anything is why the root may read any file at all, or is empty.
	Anything string
}

func add(set map[string]bool, texts []string) {
	for _, text := range texts {
		if text != "" && set != nil { // it is nil until the reads are asked for
			set[text] = true
		}
	}
}

// noteAsAccess also adds to Access what is noted until done.
func (r *Reads) noteAsAccess() (done func()) {
	before := *r
	r.Opened, r.Given, r.Named = map[string]bool{}, map[string]bool{}, map[string]bool{}
	return func() {
		for _, sets := range [][2]map[string]bool{{before.Opened, r.Opened}, {before.Given, r.Given}, {before.Named, r.Named}} {
			maps.Copy(sets[0], sets[1])
			maps.Copy(r.Access, sets[1])
		}
		r.Opened, r.Given, r.Named = before.Opened, before.Given, before.Named
	}
}

func (r *Reads) name(texts []string) { add(r.Named, texts) }

// Reads evaluates the root and its local modules. Of a fetched module, only the arguments count.
func (r *Root) Reads() Reads {
	fresh := r.library.Root(r.Input) // what is remembered in r has been noted nowhere
	fresh.reads = Reads{Opened: map[string]bool{}, Given: map[string]bool{}, Listed: map[string]bool{}, Named: map[string]bool{}}
	fresh.reads.Access = map[string]bool{}
	fresh.top.eachInstance(func(m *config.Module) bool { return !r.Tree.Fetched[m] }, (*instance).noteReads)
	if fresh.steps > mostSteps {
		fresh.reads.Anything = "its configuration is too large to follow"
	}
	return fresh.reads
}

// OutputTexts gives the strings that the root's outputs may hold, as far as they are known.
func (r *Root) OutputTexts() (texts []string) {
	for _, name := range r.top.outputNames {
		texts = append(texts, r.top.textsOfName("output."+name)...)
	}
	return texts
}

func (m *instance) noteReads() {
	for _, name := range m.blockNames {
		b := m.blocks[name]
		kind := ""
		switch b.kind {
		case "resource", "data", "ephemeral", "action", "provider":
			kind = b.labels[0]
		case "module":
			if !m.Calls[b.labels[0]].Local() {
				kind = "module"
			}
		}
		here := place{instance: m}
		for _, repeater := range []string{"count", "for_each"} {
			here.noteCalls(b.argument(repeater))
		}
		places := []place{here}
		if b.kind != "locals" {
			places = here.repeat(b).places
		}
		for _, at := range places {
			at.noteBlock(b, kind)
			if b.kind != "resource" && b.kind != "action" && engine.RunsProgram(kind) {
				m.root.reads.Anything = "it runs a program in " + name
			}
		}
	}
}

// noteBlock takes the type of what gets the block's values, or "" if they stay in the configuration.
func (p place) noteBlock(b *block, receiver string) {
	if b.kind == "provider" || b.kind == "ephemeral" || b.kind == "connection" {
		defer p.root.reads.noteAsAccess()()
	}
	for _, name := range slices.Sorted(maps.Keys(b.arguments)) {
		expr := b.argument(name)
		p.noteCalls(expr)
		switch {
		case receiver == "" || slices.Contains([]string{"count", "depends_on", "provider", "providers"}, name):
		case receiver == engine.RemoteStateType:
		case engine.TakesPath(receiver, name):
			add(p.root.reads.Given, p.textsOf(expr))
		default:
			p.root.reads.name(p.textsOf(expr))
		}
	}
	for _, inner := range b.nested {
		switch {
		case inner.kind == "dynamic" && len(inner.labels) == 1:
			p.noteDynamic(inner, receiver)
		case inner.kind == "lifecycle" || inner.kind == "data": // the second is in a check, and has an entry of its own
			p.noteBlock(inner, "")
		default:
			p.noteBlock(inner, receiver)
		}
	}
}

func (p place) noteDynamic(b *block, receiver string) {
	iterator := b.labels[0]
	if b.argument("iterator") != nil {
		iterator = hcl.ExprAsKeyword(b.argument("iterator"))
	}
	if b.argument("for_each") == nil {
		return
	}
	p.noteBlock(&block{arguments: b.arguments}, receiver)
	for key, value := range elements(p.value(b.argument("for_each"))) {
		p.with(iterator, cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})).noteBlock(&block{nested: b.nested}, receiver)
	}
}

// noteCalls notes what the functions in an expression read. The expression may be nil.
func (p place) noteCalls(expr hcl.Expression) {
	if expr == nil || !p.root.library.factsOf(expr).readsFiles {
		return
	}
	for _, native := range p.root.library.factsOf(expr).native {
		if call, ok := native.(*hclsyntax.FunctionCallExpr); ok && len(call.Args) > 0 {
			p.noteCall(call)
		}
		for at, inner := range p.parts(native) {
			at.noteCalls(inner.expr)
		}
	}
}

var callOfFileFunction = regexp.MustCompile(`file\w*\s*\(`)

func (p place) noteCall(call *hclsyntax.FunctionCallExpr) {
	reads := &p.root.reads
	name := strings.TrimPrefix(call.Name, "core::")
	switch {
	case name == "templatestring":
		if template, known := config.ValueText(p.value(call.Args[0])); !known || callOfFileFunction.MatchString(template) {
			reads.Anything = "it renders a template that may read files"
		}
	case !engine.ReadsFiles(name):
	case call.ExpandFinal:
		add(reads.Opened, unknownText)
	case name == "fileset" && len(call.Args) == 2:
		for _, pattern := range p.joined(p.joined(p.textsOf(call.Args[0]), []string{"/"}), p.textsOf(call.Args[1])) {
			add(reads.Listed, []string{path.Clean(pattern)})
		}
	case name == "templatefile" && len(call.Args) == 2:
		for _, file := range p.textsOf(call.Args[0]) {
			add(reads.Opened, []string{file})
			if strings.Contains(file, Unknown) {
				reads.Anything = "it renders a template whose path is computed"
			}
			p.root.inTemplate(file, p.value(call.Args[1]), func(at place, template hclsyntax.Expression) { at.noteCalls(template) })
		}
	default:
		add(reads.Opened, p.textsOf(call.Args[0]))
	}
}
