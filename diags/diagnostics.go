package diags

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// Diagnostics accumulates errors and warnings. The zero value is ready to use.
type Diagnostics []Diagnostic

// Add appends diagnostics.
func (ds *Diagnostics) Add(more ...Diagnostic) {
	*ds = append(*ds, more...)
}

// Fail appends an error. The cause may be nil.
func (ds *Diagnostics) Fail(cause error, summary, detail string) {
	ds.Add(Diagnostic{Severity: SeverityError, Summary: summary, Detail: detail, Cause: cause})
}

// Warn appends a warning.
func (ds *Diagnostics) Warn(summary, detail string) {
	ds.Add(Diagnostic{Severity: SeverityWarning, Summary: summary, Detail: detail})
}

// AddError appends a Go error, and nothing for nil. An [*Error] gives back the
// diagnostics that it was made from, and a joined error one for each part.
func (ds *Diagnostics) AddError(err error) {
	switch e := err.(type) { //nolint:errorlint // a wrapper's own text would be lost by unwrapping
	case nil:
	case *Error:
		ds.Add(e.Diagnostics...)
	case hcl.Diagnostics:
		ds.AddHCL(e)
	default:
		if parts := joined(err); parts != nil {
			for _, part := range parts {
				ds.AddError(part)
			}
			return
		}
		ds.Fail(err, err.Error(), "")
	}
}

// joined returns the parts of an errors.Join result. Other errors that wrap
// several have a text of their own, which splitting would lose.
func joined(err error) []error {
	multi, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return nil
	}
	if again := errors.Join(multi.Unwrap()...); again == nil || again.Error() != err.Error() {
		return nil
	}
	return multi.Unwrap()
}

// AddHCL appends HCL's diagnostics. Their errors get [*InvalidConfigError] as cause.
func (ds *Diagnostics) AddHCL(more hcl.Diagnostics) {
	for _, h := range more {
		d := Diagnostic{Severity: SeverityWarning, Summary: h.Summary, Detail: h.Detail}
		if h.Severity != hcl.DiagWarning {
			d.Severity = SeverityError
			d.Cause = &InvalidConfigError{}
		}
		if r := h.Subject; r != nil {
			d.Range = &Range{Filename: r.Filename, Start: Pos(r.Start), End: Pos(r.End)}
		}
		ds.Add(d)
	}
}

// HasErrors reports whether any diagnostic is an error.
func (ds Diagnostics) HasErrors() bool {
	return slices.ContainsFunc(ds, func(d Diagnostic) bool { return d.Severity != SeverityWarning })
}

// Sorted returns a copy with warnings first, so that errors end up nearest the
// prompt, and within each severity in source order. Ties keep their order.
func (ds Diagnostics) Sorted() Diagnostics {
	sorted := slices.Clone(ds)
	slices.SortStableFunc(sorted, func(a, b Diagnostic) int {
		ra, rb := a.place(), b.place()
		return cmp.Or(
			cmp.Compare(b.Severity, a.Severity),
			cmp.Compare(ra.Filename, rb.Filename),
			cmp.Compare(ra.Start.Line, rb.Start.Line),
			cmp.Compare(ra.Start.Column, rb.Start.Column),
		)
	})
	return sorted
}

func (d Diagnostic) place() Range {
	if d.Range == nil {
		return Range{}
	}
	return *d.Range
}

// Folded returns a copy in which diagnostics with the same text, place and
// address are one, with their number in Count.
func (ds Diagnostics) Folded() Diagnostics {
	type key struct {
		severity                 Severity
		summary, detail, address string
		place                    Range
	}
	var folded Diagnostics
	seen := map[key]int{}
	for _, d := range ds {
		k := key{d.Severity, d.Summary, d.Detail, d.Address, d.place()}
		if i, ok := seen[k]; ok {
			folded[i].Count = max(folded[i].Count, 1) + max(d.Count, 1)
			continue
		}
		seen[k] = len(folded)
		folded = append(folded, d)
	}
	return folded
}

// Err returns an [*Error] if any diagnostic is an error, and nil otherwise.
func (ds Diagnostics) Err() error {
	if !ds.HasErrors() {
		return nil
	}
	return &Error{Diagnostics: ds.Folded().Sorted()}
}

// Error is a failure described by diagnostics. errors.Is and errors.As see the
// cause of each.
type Error struct {
	// Diagnostics holds the errors and the warnings that came with them.
	Diagnostics Diagnostics
}

// Error lists the first errors. The text is safe to print on a terminal.
func (e *Error) Error() string {
	const most = 10
	var lines []string
	rest := 0
	for _, d := range e.Diagnostics {
		switch {
		case d.Severity == SeverityWarning:
		case len(lines) < most:
			lines = append(lines, d.String())
		default:
			rest++
		}
	}
	if rest > 0 {
		lines = append(lines, fmt.Sprintf("and %d more errors", rest))
	}
	return safetext.Terminal(strings.Join(lines, "\n"))
}

// Unwrap returns the causes of the errors.
func (e *Error) Unwrap() []error {
	var causes []error
	for _, d := range e.Diagnostics {
		if d.Cause != nil && d.Severity != SeverityWarning {
			causes = append(causes, d.Cause)
		}
	}
	return causes
}
