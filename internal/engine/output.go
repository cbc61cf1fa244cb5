package engine

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Output is what a short call printed. Nothing in it is masked.
type Output struct {
	Stdout, Stderr []byte
	// Packed has stdout in its place, if the command asks for that.
	Packed *Packed
	Code   int
}

// Document is stdout less the warnings that some engines print before a JSON document.
func (o Output) Document() []byte {
	head := o.Stdout[:min(len(o.Stdout), 1<<16)]
	if i := bytes.Index(head, []byte("\n{")); i >= 0 && head[0] != '{' {
		return o.Stdout[i+1:]
	}
	return o.Stdout
}

// Validation returns the diagnostics that [Commands.Validate] printed, and none for any other call.
func (o Output) Validation(place Place) diags.Diagnostics {
	return o.classified(o.documentProblems(), place)
}

// documentProblems returns the diagnostics in stdout. Only validate prints a document with any.
func (o Output) documentProblems() diags.Diagnostics {
	var document struct{ Diagnostics diags.Diagnostics }
	_ = json.Unmarshal(o.Document(), &document)
	return document.Diagnostics
}

// classified gives the call's problems their typed causes.
func (o Output) classified(problems diags.Diagnostics, place Place) diags.Diagnostics {
	classify(problems, failure{Place: place, Unknown: unknownError(o.Code, string(o.Stderr))})
	return problems
}

// Complaints returns all that a failed call said was wrong, in the engine's own words.
func (o Output) Complaints() diags.Diagnostics {
	if o.Code == 0 {
		return nil
	}
	return append(textProblems(string(o.Stderr), true), o.documentProblems()...)
}

// Err returns a failed call's stderr as diagnostics with typed causes, and nil after a success.
func (o Output) Err(place Place) error {
	if o.Code == 0 {
		return nil
	}
	problems := textProblems(string(o.Stderr), true)
	if !problems.HasErrors() {
		problems.Add(silentFailure(o.Code))
	}
	return &diags.Error{Diagnostics: o.classified(problems, place)}
}

var listedWorkspace = regexp.MustCompile(`^[ *] (\S+)\s*$`)

// Workspaces returns the names that [Commands.ListWorkspaces] printed.
func (o Output) Workspaces() (names []string) {
	for line := range strings.Lines(string(o.Stdout)) {
		if name := listedWorkspace.FindStringSubmatch(stripColour(line)); o.Code == 0 && name != nil {
			names = append(names, name[1])
		}
	}
	return names
}

// IsEncryptedState reports whether only the engine can read a state file's content.
func (e *Engine) IsEncryptedState(text []byte) bool {
	var envelope struct {
		Version json.RawMessage `json:"encryption_version"`
	}
	return e.Has(EncryptsState) && json.Unmarshal(text, &envelope) == nil && envelope.Version != nil
}

// ValidationDocument writes diagnostics in the shape of what [Commands.Validate] prints.
func ValidationDocument(problems diags.Diagnostics) []byte {
	counts := map[diags.Severity]int{}
	for _, d := range problems {
		counts[d.Severity]++
	}
	return jsontree.Marshal(map[string]any{
		"format_version": "1.0",
		"valid":          !problems.HasErrors(),
		"error_count":    counts[diags.SeverityError],
		"warning_count":  counts[diags.SeverityWarning],
		"diagnostics":    append(diags.Diagnostics{}, problems...),
	})
}
