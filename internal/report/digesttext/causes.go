package digesttext

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/plans"
)

// causeLines gives the chains. In brief it leaves out those of a new object, and those beside what forces a replacement.
func causeLines(g plans.Group, length Length) []string {
	causes := slices.Clone(g.Causes)
	if length == Brief {
		causes = slices.DeleteFunc(causes, func(c plans.Cause) bool {
			return g.Action == plans.Create && c.Root == "" || g.Action == plans.Replace && !c.Forces
		})
	}
	return atMost(treeLines(causes), length.most(30), "")
}

// treeLines gives each cause once, with all the ways by which it arrives.
func treeLines(causes []plans.Cause) (lines []string) {
	isSame := func(a, b plans.Cause) bool { return a.Address == b.Address && a.Root == b.Root && a.Action == b.Action }
	for i, c := range causes {
		if c.Address == "" && c.Via == nil {
			lines = append(lines, cannotTell(c))
			continue
		} else if c.Address == "" {
			lines = append(lines, "possibly because another state has changed", "  "+wayOf(c))
			continue
		} else if slices.ContainsFunc(causes[:i], func(earlier plans.Cause) bool { return isSame(earlier, c) }) {
			continue
		}
		word := "because "
		var below []string
		for _, other := range causes {
			if isSame(other, c) {
				below = append(below, wayOf(other))
			} else if other.Attribute == c.Attribute {
				word = "possibly because "
			}
		}
		if c.Cut {
			below = append(below, "and so on: see "+c.Address)
		}
		lines = append(lines, word+happening(c))
		lines = append(lines, indented("  ", append(below, treeLines(c.Because)...))...)
	}
	return lines
}

func cannotTell(c plans.Cause) string { return "tfrun cannot tell why " + c.Attribute + " is unknown" }

func wayOf(c plans.Cause) string {
	way := c.Attribute
	for _, reference := range c.Via {
		way += " <- " + reference.Name + inBrackets(reference.String())
	}
	return way
}

// happening says what happens to a cause, with its first edits.
func happening(c plans.Cause) string {
	words := map[plans.Action]string{
		plans.Create: "created", plans.Update: "changed", plans.Replace: "replaced", plans.CreateAndForget: "replaced",
		plans.Delete: "deleted", plans.Forget: "forgotten", plans.Read: "read during the apply",
	}
	subject := c.Address + " is "
	if c.Count > 1 {
		subject = fmt.Sprintf("%d %s are ", c.Count, c.Address)
	}
	text := subject + cmp.Or(words[c.Action], string(c.Action))
	if c.Root != "" {
		text += " in " + c.Root
	}
	var details []string
	for _, e := range c.Edits[:min(len(c.Edits), 3)] {
		details = append(details, clip(e.String(), 120))
	}
	if len(c.Edits) > len(details) {
		details = append(details, fmt.Sprintf("and %d more", len(c.Edits)-len(details)))
	}
	if len(c.Because) == 0 && !c.Cut {
		if c.Place.File != "" {
			text += inBrackets(c.Place.String())
		}
		if reason := reasonText(c.Reason); reason != "" {
			details = append(details, reason)
		}
	}
	return strings.TrimSuffix(text+": "+strings.Join(details, ", "), ": ")
}

// originsOf words the ends of the chains that force a group's replacement.
func originsOf(g plans.Group) (origins []string) {
	var visit func(c plans.Cause, root string)
	visit = func(c plans.Cause, root string) {
		c.Root = cmp.Or(c.Root, root)
		if text := "because " + happening(c); c.Address != "" && len(c.Because) == 0 && !slices.Contains(origins, text) {
			origins = append(origins, text)
		}
		for _, earlier := range c.Because {
			visit(earlier, c.Root)
		}
	}
	for _, c := range g.Causes {
		if c.Forces && c.Address == "" && c.Via == nil {
			origins = append(origins, cannotTell(c))
		} else if c.Forces {
			visit(c, "")
		}
	}
	return origins
}
