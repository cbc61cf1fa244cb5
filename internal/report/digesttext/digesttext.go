// Package digesttext puts a plan's digest into words, the same in every view. Its lines are safe for a terminal.
package digesttext

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Entry is a group in words.
type Entry struct {
	plans.Group
	// Verb is such as "replace" or "import and update", and Subject such as an address or "148 aws_s3_bucket.logs".
	Verb, Subject string
	// Place is empty unless the members are declared in one.
	Place string
	// Lines are indented by their depth.
	Lines []string
}

// Symbol marks the entry as the engine's diff would, and an exception with "!".
func (e Entry) Symbol() string {
	symbols := map[plans.Action]string{plans.Create: "+", plans.Delete: "-", plans.Replace: "-/+", plans.Read: "<=", plans.Update: "~"}
	if e.Exception && !e.Destroys() {
		return "!"
	}
	return cmp.Or(symbols[e.Action], "*")
}

// Title is the entry's first line.
func (e Entry) Title() string {
	title := e.Symbol() + " " + e.Verb + " " + e.Subject
	if e.Exception {
		title += ", an exception"
	}
	return title + inBrackets(e.Place)
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// Length says how much an entry gives.
type Length int

// The lengths. What is brief says how much it leaves out.
const (
	Brief Length = iota
	Whole
)

// most returns the limit that a brief entry has, and none for a whole one.
func (l Length) most(limit int) int {
	if l == Whole {
		return math.MaxInt
	}
	return limit
}

// Entries words each group.
func Entries(d plans.Digest, length Length) (entries []Entry) {
	var usual plans.Group
	for _, g := range d.Groups {
		if !g.Exception {
			usual = g
		}
		e := Entry{Group: g, Verb: verbOf(g), Subject: subjectOf(g), Place: placeOf(g)}
		lines := slices.Concat(notesOn(g), valueLines(g, usual, length), memberLines(g, length), causeLines(g, length))
		if len(g.Effects) > 0 {
			lines = append(lines, "It leads to: "+strings.Join(g.Effects, ", "))
		}
		for _, line := range lines {
			e.Lines = append(e.Lines, safetext.Line(clip(line, length.most(400))))
		}
		entries = append(entries, e)
	}
	return entries
}

// Lines gives the digest as text.
func Lines(d plans.Digest, length Length) (lines []string) {
	for _, e := range Entries(d, length) {
		lines = append(lines, e.Title())
		lines = append(lines, indented("    ", e.Lines)...)
	}
	return slices.Concat(lines, Renames(d, length), Unknown(d, length))
}

// Renames points to `tfrun moves`.
func Renames(d plans.Digest, length Length) (lines []string) {
	if len(d.Renames) == 0 {
		return nil
	}
	for _, r := range d.Renames {
		lines = append(lines, safetext.Line("    "+inRoot(r.Root, r.From)+" -> "+r.To))
	}
	return append([]string{"These look like renames. `tfrun moves` can keep the objects:"}, atMost(lines, length.most(5), "    ")...)
}

// Unknown gives the attributes that merely become unknown: in brief, as one line.
func Unknown(d plans.Digest, length Length) (lines []string) {
	var all []string
	objects := 0
	for _, g := range d.Unknown {
		var paths []string
		for _, e := range g.Edits {
			paths = append(paths, e.Path)
		}
		all = append(all, paths...)
		objects += len(g.Members)
		lines = append(lines, safetext.Line("    "+verbOf(g)+" "+subjectOf(g)+": "+strings.Join(paths, ", ")))
	}
	switch {
	case objects == 0:
		return nil
	case length == Whole:
		return append([]string{"Also known only after the apply:"}, lines...)
	}
	slices.Sort(all)
	return []string{safetext.Line(fmt.Sprintf("Also known only after the apply, in %s: %s.", verdicttext.Count(objects, "object"), verdicttext.SomeOf(slices.Compact(all))))}
}

// Alerts gives the few lines that follow a long diff: what is destroyed, the exceptions, and the updates that a crowd of like changes would hide.
func Alerts(d plans.Digest) (lines []string) {
	const crowd = 10
	hasCrowd := slices.ContainsFunc(d.Groups, func(g plans.Group) bool { return len(g.Members) >= crowd })
	var usual plans.Group
	for _, g := range d.Groups {
		if !g.Exception {
			usual = g
		}
		var why []string
		switch {
		case g.Members[0].IsOutput():
			continue
		case g.Destroys():
			why = slices.Concat(forcingEdits(g.Edits), originsOf(g), notesOn(g))
		case g.Exception:
			why = differences(g, usual)
		case hasCrowd && g.Action == plans.Update && len(g.Members) == 1:
			why = briefEditLines(g, slices.Concat(g.Edits, g.Members[0].Edits))
		default:
			continue
		}
		e := Entry{Group: g, Verb: verbOf(g), Subject: subjectOf(g)}
		lines = append(lines, safetext.Line(clip(strings.TrimSuffix(e.Title()+": "+strings.Join(why, "; "), ": "), 300)))
	}
	return append(atMost(lines, 12, ""), Renames(d, Brief)...)
}

func verbOf(g plans.Group) string {
	verb := verdicttext.Actions(plans.Finding{Action: g.Action, Importing: g.Importing, PreviousAddress: g.Members[0].PreviousAddress})
	if g.Members[0].Deposed != "" {
		verb += " a deposed copy of"
	}
	return safetext.Line(strings.NewReplacer(", ", " and ", "_", " ").Replace(verb))
}

// Name gives a member's address, after its root if it has one.
func Name(m plans.Member) string { return safetext.Line(inRoot(m.Root, m.Address)) }

func inRoot(root, address string) string { return strings.TrimPrefix(root+": "+address, ": ") }

// distinct counts the values that the members have.
func distinct(g plans.Group, value func(plans.Member) string) int {
	seen := map[string]bool{}
	for _, m := range g.Members {
		seen[value(m)] = true
	}
	return len(seen)
}

func subjectOf(g plans.Group) string {
	first := g.Members[0]
	if len(g.Members) == 1 {
		return Name(first)
	}
	kind := first.Block()
	if types := distinct(g, func(m plans.Member) string { return m.Type }); types > 1 {
		kind = fmt.Sprintf("objects of %d types", types)
	} else if distinct(g, plans.Member.Block) > 1 {
		kind = cmp.Or(first.Type, "actions")
	}
	if roots := distinct(g, func(m plans.Member) string { return m.Root }); roots > 1 {
		kind += fmt.Sprintf(" in %d roots", roots)
	} else if first.Root != "" {
		kind += " in " + first.Root
	}
	return safetext.Line(fmt.Sprint(len(g.Members), " ", kind))
}

func placeOf(g plans.Group) string {
	if place := g.Members[0].Place; place.File != "" && distinct(g, func(m plans.Member) string { return m.Place.String() }) == 1 {
		return safetext.Line(place.String())
	}
	return ""
}

func indented(indent string, lines []string) (shifted []string) {
	for _, line := range lines {
		shifted = append(shifted, indent+line)
	}
	return shifted
}

func atMost(lines []string, most int, indent string) []string {
	if len(lines)-1 <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("%sand %d more lines", indent, len(lines)-most))
}

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
