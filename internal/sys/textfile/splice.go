package textfile

import (
	"cmp"
	"slices"
)

// Splice replaces a span of a file's bytes. Everything else in the file stays as it was saved.
type Splice struct {
	Start, End int
	Text       string
}

// Spliced carries out splices that do not overlap. Those at one place keep their order.
func Spliced(src []byte, splices []Splice) []byte {
	slices.SortStableFunc(splices, func(a, b Splice) int { return cmp.Compare(a.Start, b.Start) })
	var out []byte
	done := 0
	for _, s := range splices {
		out = append(out, src[done:s.Start]...)
		out = append(out, s.Text...)
		done = s.End
	}
	return append(out, src[done:]...)
}
