package diags

import (
	"fmt"
	"strings"
)

// Severity says whether a diagnostic stops a run.
type Severity string

// The severities, spelled as in the engine's JSON.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
)

// Diagnostic is one problem: a short summary, and a detail that says what to
// do. Its JSON form is the engine's, plus "count".
type Diagnostic struct {
	Severity Severity `json:"severity"`
	Summary  string   `json:"summary"`
	Detail   string   `json:"detail"`
	// Address names the resource instance concerned, if there is one.
	Address string   `json:"address,omitempty"`
	Range   *Range   `json:"range,omitempty"`
	Snippet *Snippet `json:"snippet,omitempty"`
	// Count is how many identical diagnostics were folded into this one. It is
	// zero for one that occurred once.
	Count int `json:"count,omitempty"`
	// Cause is what errors.Is and errors.As find behind the diagnostic.
	Cause error `json:"-"`
}

// Range is a span of a source file. End is exclusive.
type Range struct {
	Filename string `json:"filename"`
	Start    Pos    `json:"start"`
	End      Pos    `json:"end"`
}

// Pos is a place in a source file. Lines and columns count from 1, bytes from 0.
type Pos struct {
	Line   int `json:"line"`
	Column int `json:"column"`
	Byte   int `json:"byte"`
}

// Snippet is the source text around a diagnostic's range.
type Snippet struct {
	// Context names the enclosing block, such as `resource "a" "b"`.
	Context   string `json:"context,omitempty"`
	Code      string `json:"code"`
	StartLine int    `json:"start_line"`
	// HighlightStart and HighlightEnd are byte offsets into Code.
	HighlightStart int            `json:"highlight_start_offset"`
	HighlightEnd   int            `json:"highlight_end_offset"`
	Values         []SnippetValue `json:"values"`
}

// SnippetValue describes a value that the failing expression refers to.
type SnippetValue struct {
	Traversal string `json:"traversal"`
	Statement string `json:"statement"`
}

// String gives the range as file:line:column.
func (r Range) String() string {
	if r.Start.Column == 0 {
		return fmt.Sprintf("%s:%d", r.Filename, r.Start.Line)
	}
	return fmt.Sprintf("%s:%d:%d", r.Filename, r.Start.Line, r.Start.Column)
}

// String gives the place, summary and detail as one message.
func (d Diagnostic) String() string {
	var parts []string
	if d.Range != nil {
		parts = append(parts, d.Range.String())
	}
	if d.Address != "" {
		parts = append(parts, d.Address)
	}
	summary := d.Summary
	if d.Count > 1 {
		summary = fmt.Sprintf("%s (%d times)", summary, d.Count)
	}
	parts = append(parts, summary)
	if d.Detail != "" {
		parts = append(parts, d.Detail)
	}
	return strings.Join(parts, ": ")
}
