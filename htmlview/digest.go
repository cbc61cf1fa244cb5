package htmlview

import (
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/report/digesttext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// digest is what the page opens with.
type digest struct {
	Rows []row
	// Renames and Unknown are lines of text. UnknownInBrief is one.
	Renames, Unknown, UnknownInBrief string
}

// row is a group in brief, with all of it to unfold.
type row struct {
	digesttext.Entry
	Whole []string
	Links []link
}

// link leads to a member's part of the engine's diff. Anchor is empty if that has none.
type link struct{ Name, Anchor string }

// digestOf takes the runs by their roots' names. It returns nil if none has a plan with changes.
func digestOf(runs map[string]*run) *digest {
	planned, anchors := map[string]*plans.Plan{}, map[string]string{}
	for name, r := range runs {
		if r.Plan != nil && r.Plan.HasChanges() {
			planned[name] = r.Plan
		}
		for _, part := range r.Diff {
			anchors[part.Anchor] = part.Anchor
		}
	}
	if len(planned) == 0 {
		return nil
	}
	all := plans.DigestOf(planned)
	d := &digest{
		Renames:        strings.Join(digesttext.Renames(all, digesttext.Whole), "\n"),
		Unknown:        strings.Join(digesttext.Unknown(all, digesttext.Whole), "\n"),
		UnknownInBrief: strings.Join(digesttext.Unknown(all, digesttext.Brief), "\n"),
	}
	whole := digesttext.Entries(all, digesttext.Whole)
	for i, entry := range digesttext.Entries(all, digesttext.Brief) {
		r := row{Entry: entry}
		if !slices.Equal(entry.Lines, whole[i].Lines) {
			r.Whole = whole[i].Lines
		}
		for _, m := range entry.Members {
			r.Links = append(r.Links, link{digesttext.Name(m), anchors[anchor(m.Root, m.Address, m.Deposed)]})
		}
		d.Rows = append(d.Rows, r)
	}
	return d
}
