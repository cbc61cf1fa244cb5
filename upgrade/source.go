package upgrade

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// splice replaces a span of a file's bytes. Everything else in the file stays as it was saved.
type splice struct {
	start, end int
	text       string
}

func spliced(src []byte, splices []splice) []byte {
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	var out []byte
	done := 0
	for _, s := range splices {
		out = append(out, src[done:s.start]...)
		out = append(out, s.text...)
		done = s.end
	}
	return append(out, src[done:]...)
}

// editConstraints makes each required_version in a configuration file admit the
// target. A file that does not parse is left for the engine to report.
func editConstraints(src []byte, name string, target *version.Version, widen bool) ([]byte, []Edit) {
	isJSON := strings.HasSuffix(name, ".json")
	file, problems := textfile.Parse(src, name, isJSON)
	if problems.HasErrors() {
		return src, nil
	}
	content, _, _ := file.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "terraform"}}})
	var splices []splice
	var edits []Edit
	for _, block := range content.Blocks {
		attr := config.Attributes(block.Body, "required_version")["required_version"]
		if attr == nil {
			continue
		}
		old, _ := config.Text(attr.Expr)
		if now := admit(old, target, widen); now != old {
			// A constraint has no character that HCL and JSON would quote differently.
			literal := string(jsontree.Marshal(now))
			place := attr.Expr.Range()
			if !isJSON && src[place.End.Byte-1] == '\r' {
				place.End.Byte-- // a heredoc's closing marker takes half of the line ending
			}
			splices = append(splices, splice{place.Start.Byte, place.End.Byte, literal})
			edits = append(edits, Edit{Line: place.Start.Line, Old: old, New: now})
		}
	}
	return spliced(src, splices), edits
}
