package engine

import (
	"os"
	"regexp"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/views"
)

var (
	// editDone is what an edit prints once it has saved the state. A push prints nothing.
	// It matters only when no host saw the exit status, and other words make the outcome unknown.
	editDone = regexp.MustCompile(`^(Successfully (moved|removed|replaced)|Import successful|Created and switched to workspace|Deleted workspace|No matching resources found)|(has been marked as tainted\.|has been successfully untainted\.|has been successfully unlocked!)$`)
	// wrongOperand is the refusal of an address, a name or a state. An address that does not parse is quoted like a file with no name.
	wrongOperand = regexp.MustCompile(`^(Invalid (source |target )?address|Invalid state move request|Invalid "(from|to)" provider|No such resource instance|No state file was found|` +
		`Resource instance is not tainted|Resource already managed by|Cannot import non-existent remote object|[Rr]esource address ".*" does not exist|Import to non-existent module|` +
		`Configuration for import target does not exist|The state file is empty|Workspace ".*" (already exists|doesn't exist|is your active)|Workspace is not empty|` +
		`(Error reading|Failed to read) source state|Failed to write (the imported )?state:? cannot (import|overwrite))|The workspace name ".*" is not allowed|on (<[^>]*> )?line 1: \(source code not available\)|flag provided but not defined`)
)

// readEditText returns the event for a line, or nil for one that would mislead.
func (s *Stream) readEditText(text string) views.Event {
	s.outcome.concluded = s.outcome.concluded || editDone.MatchString(text)
	if strings.HasPrefix(text, "Created and switched to") {
		s.muted = true // the folder's selection stays as it is
		return views.Log{Meta: views.Meta{Message: strings.Replace(text, " and switched to", "", 1)}}
	}
	if s.muted {
		return nil
	}
	return views.Log{Meta: views.Meta{Message: text}}
}

// MatchedNothing reports whether an edit succeeded by finding nothing to do.
func (o *Outcome) MatchedNothing() bool {
	text, _ := os.ReadFile(o.StreamPath)
	return strings.Contains(string(text), "No matching resources found")
}

// DiagnoseEdit returns the problems of an edit, with typed causes. There is an
// error among them only if the engine said that it failed.
func (o *Outcome) DiagnoseEdit(place Place) diags.Diagnostics {
	if o.Succeeded() {
		return o.Problems
	}
	var problems diags.Diagnostics
	if o.Exit.Known {
		problems = textProblems(o.Stderr, !o.Killed())
	} else {
		// With no exit status, text outside a diagnostic may be only a log.
		problems, _ = parseText(o.Stderr)
	}
	for i, d := range problems {
		inOperand := d.Range != nil && strings.HasPrefix(d.Range.Filename, "<")
		if d.Severity == diags.SeverityError && (inOperand || matches(wrongOperand, d)) {
			problems[i].Cause = &diags.InvalidArgumentsError{}
		}
	}
	classify(problems, failure{Place: place, Unknown: unknownError(o.Exit.Code, o.Stderr)})
	return problems
}
