package hclgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
)

func fail(ds *diags.Diagnostics, where, summary, detail string) {
	ds.Add(diags.Diagnostic{Severity: diags.SeverityError, Address: where, Summary: summary, Detail: detail, Cause: &diags.InvalidConfigError{}})
}

func checkDeclarations(all []*declaration, ds *diags.Diagnostics) {
	declared := map[string]*declaration{}
	movedFrom := map[string]bool{}
	for _, d := range all {
		for _, problem := range d.problems {
			fail(ds, d.name, "Invalid declaration", problem)
		}
		for _, name := range append([]string{d.name}, d.alsoDeclares...) {
			if declared[name] != nil {
				fail(ds, name, "Duplicate declaration", "It is declared more than once.")
			}
			declared[name] = d
		}
		movedFrom[d.movedFrom] = true
	}
	for _, d := range all {
		if declared[d.removes] != nil {
			fail(ds, d.name, "Removed, and still declared", fmt.Sprintf("Leave out %s or its removed block.", d.removes))
		}
		for _, ref := range d.refs {
			name := target(ref)
			switch {
			case ref[0] == "count" && !d.hasCount:
				fail(ds, d.name, "Reference to something undeclared", "count.index needs Count.")
			case ref[0] == "each" && !d.hasForEach:
				fail(ds, d.name, "Reference to something undeclared", "each.key and each.value need ForEach.")
			case name == "" || d.section == movedSection && movedFrom[name]: // Moves can form a chain.
			case declared[name] == nil || ref[0] == "output":
				fail(ds, d.name, "Reference to something undeclared",
					fmt.Sprintf("Declare %s, or name it with Config.External if another file does.", name))
			}
		}
	}
	checkCycles(all, declared, ds)
}

// target returns the name of the declaration that a reference needs, or "" for one that the engine provides.
func target(ref []string) string {
	n := 2
	switch ref[0] {
	case "count", "each", "self", "path", "terraform", "tofu":
		return ""
	case "data", "ephemeral", "provider":
		n = 3
	}
	return strings.Join(ref[:min(n, len(ref))], ".")
}

// checkCycles leaves modules to the engine, which follows each input and output by itself.
func checkCycles(all []*declaration, declared map[string]*declaration, ds *diags.Diagnostics) {
	var path []string
	open, done := map[*declaration]bool{}, map[*declaration]bool{}
	var visit func(d *declaration)
	visit = func(d *declaration) {
		if d == nil || done[d] || d.section < localSection || d.section > resourceSection {
			return
		}
		if open[d] {
			cycle := append(slices.Clone(path[slices.Index(path, d.name):]), d.name)
			fail(ds, d.name, "Cycle of references", strings.Join(cycle, " -> "))
			done[d] = true
			return
		}
		open[d] = true
		path = append(path, d.name)
		for _, ref := range d.refs {
			// A provisioner may name its own resource.
			if next := declared[target(ref)]; next != d || d.section != resourceSection {
				visit(next)
			}
		}
		done[d] = true
		path = path[:len(path)-1]
	}
	for _, d := range all {
		visit(d)
	}
}
