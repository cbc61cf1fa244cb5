package digesttext

import (
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/plans"
)

var reasons = map[string]string{
	"replace_because_tainted":           "It is tainted.",
	"replace_because_cannot_update":     "", // its edits say which of them forces that
	"replace_by_request":                "Its replacement was asked for.",
	"replace_by_triggers":               "Something in its replace_triggered_by changes.",
	"delete_because_no_resource_config": "It is no longer in the configuration.",
	"delete_because_no_module":          "Its module is no longer in the configuration.",
	"delete_because_wrong_repetition":   "Its resource has changed between count, for_each and neither.",
	"delete_because_count_index":        "Its index is beyond the count.",
	"delete_because_each_key":           "Its key is no longer in for_each.",
	"delete_because_no_move_target":     "It was moved to an address that is not in the configuration.",
	"read_because_config_unknown":       "Its arguments are not known until the apply.",
	"read_because_dependency_pending":   "It depends on something that changes.",
	"read_because_check_nested":         "It belongs to a check block.",
}

func reasonText(code string) string {
	if text, known := reasons[code]; known {
		return text
	}
	return strings.ReplaceAll(code, "_", " ")
}

func notesOn(g plans.Group) (notes []string) {
	add := func(note string, holds bool) {
		if holds && note != "" {
			notes = append(notes, note)
		}
	}
	add("It leaves the state, and the object itself stays.", g.Action == plans.Forget)
	add("The old object leaves the state, and itself stays.", g.Action == plans.CreateAndForget)
	add(reasonText(g.Reason), g.Action != plans.Forget)
	add("The new one is created first.", g.CreateBeforeDestroy)
	add("It exists already, and is brought into the state.", g.Importing)
	return notes
}

// memberLines names the members, with what is each one's own. Those that are destroyed get a line each.
func memberLines(g plans.Group, length Length) (lines []string) {
	var names []string
	hasOwn := false
	for _, m := range g.Members {
		own := editLines(m.Edits)
		if length == Brief && comesOrGoes(g) {
			own = inOneLine(m.Edits)
		} else if length == Brief {
			own = briefEditLines(g, m.Edits)
		}
		if m.PreviousAddress != "" {
			own = append(own, "It is moved from "+m.PreviousAddress+".")
		}
		if m.ImportID != "" {
			own = append(own, "Its import id is "+m.ImportID+".")
		}
		if len(g.Members) == 1 {
			return atMost(own, length.most(20), "")
		}
		hasOwn = hasOwn || len(own) > 0
		names = append(names, Name(m))
		if len(own) == 1 {
			lines = append(lines, Name(m)+": "+own[0])
		} else {
			lines = append(append(lines, Name(m)), indented("  ", own)...)
		}
	}
	switch {
	case length == Whole:
		return lines
	case g.Destroys():
		return atMost(lines, 50, "")
	case hasOwn && g.Action == plans.Update:
		return atMost(lines, 20, "")
	case hasOwn:
		return atMost(lines, 5, "")
	case distinct(g, plans.Member.Block) > 1 || g.Exception || g.Members[0].Root != "":
		return []string{verdicttext.SomeOf(names)}
	}
	return nil
}

// comesOrGoes reports whether the group's edits are all the attributes of its objects.
func comesOrGoes(g plans.Group) bool {
	return !g.Members[0].IsOutput() && (g.Action == plans.Create || g.Action == plans.Delete || g.Action == plans.Forget || g.Action == plans.Read)
}

// valueLines gives the shared edits. An exception has those first in which it differs from the usual group.
func valueLines(g, usual plans.Group, length Length) []string {
	switch {
	case length == Whole:
		return editLines(g.Edits)
	case g.Exception && comesOrGoes(g):
		return atMost(differences(g, usual), 20, "")
	case g.Exception:
		same := slices.DeleteFunc(slices.Clone(g.Edits), func(e plans.Edit) bool { return !has(usual, e) })
		return atMost(append(differences(g, usual), briefEditLines(g, same)...), 20, "")
	case comesOrGoes(g):
		return inOneLine(g.Edits)
	}
	return atMost(briefEditLines(g, g.Edits), 20, "")
}

func has(g plans.Group, edit plans.Edit) bool {
	return slices.ContainsFunc(g.Edits, func(e plans.Edit) bool {
		return e.Path == edit.Path && e.String() == edit.String() && slices.Equal(e.Lines, edit.Lines)
	})
}

// differences gives the edits that only the exception has, and the paths that only the usual group has.
func differences(g, usual plans.Group) []string {
	lines := briefEditLines(g, slices.DeleteFunc(slices.Clone(g.Edits), func(e plans.Edit) bool { return has(usual, e) }))
	var lacking []string
	for _, edit := range usual.Edits {
		if !slices.ContainsFunc(g.Edits, func(e plans.Edit) bool { return e.Path == edit.Path }) {
			lacking = append(lacking, edit.Path)
		}
	}
	if lacking != nil {
		lines = append(lines, "Unlike the others, it has no edit of "+verdicttext.SomeOf(lacking)+".")
	}
	return lines
}

// inOneLine sums up the values of a new object. Those of one that goes are left to the whole digest.
func inOneLine(edits []plans.Edit) []string {
	var values []string
	for _, e := range edits {
		if e.Kind == plans.Added && !slices.Contains([]string{`""`, "[]", "{}"}, string(e.After)) {
			values = append(values, e.Path+" = "+clip(string(e.After), 100))
		}
	}
	if values == nil {
		return nil
	}
	return []string{strings.Join(values, ", ")}
}

// briefEditLines gives one line to all that is only respelled, and one to the zeros that a replaced object was filled with.
func briefEditLines(g plans.Group, edits []plans.Edit) []string {
	var telling []plans.Edit
	var respelled, zeros []string
	for _, e := range edits {
		switch isZero := string(e.Before) == "0" || string(e.Before) == "false"; {
		case e.Kind == plans.Respelled && !e.Forces && e.Path != "":
			respelled = append(respelled, e.Path)
		case e.Kind == plans.Removed && !e.Forces && isZero && g.Action == plans.Replace:
			zeros = append(zeros, e.Path)
		default:
			telling = append(telling, e)
		}
	}
	lines := editLines(telling)
	if respelled != nil {
		lines = append(lines, verdicttext.SomeOf(respelled)+": only the spelling changes")
	}
	if zeros != nil {
		lines = append(lines, verdicttext.SomeOf(zeros)+": unset, was 0 or false")
	}
	return lines
}

func editLines(edits []plans.Edit) (lines []string) {
	for _, e := range edits {
		line := e.String()
		if e.Kind == plans.Unknown && e.Before != nil {
			line += ", was " + string(e.Before)
		}
		if e.Forces {
			line = "forced by " + line
		}
		lines = append(append(lines, line), indented("  ", e.Lines)...)
	}
	return lines
}

// forcingEdits leaves out those that are unknown, whose causes say more.
func forcingEdits(edits []plans.Edit) (lines []string) {
	for _, e := range edits {
		if e.Forces && e.Kind != plans.Unknown {
			lines = append(lines, e.String())
		}
	}
	return lines
}
