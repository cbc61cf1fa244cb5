package upgrade

import (
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// editConstraints makes each required_version in a configuration file admit the
// target. A file that does not parse is left for the engine to report.
func editConstraints(src []byte, name string, target *version.Version, widen bool) ([]byte, []Edit) {
	isJSON := strings.HasSuffix(name, ".json")
	file, problems := textfile.Parse(src, name, isJSON)
	if problems.HasErrors() {
		return src, nil
	}
	var splices []textfile.Splice
	var edits []Edit
	for _, block := range config.Blocks(file.Body, "terraform") {
		expr := config.Attribute(block.Body, "required_version")
		old, _ := config.Text(expr)
		if now := admit(old, target, widen); now != old {
			// A constraint has no character that HCL and JSON would quote differently.
			literal := string(jsontree.Marshal(now))
			place := expr.Range()
			if !isJSON && src[place.End.Byte-1] == '\r' {
				place.End.Byte-- // a heredoc's closing marker takes half of the line ending
			}
			splices = append(splices, textfile.Splice{Start: place.Start.Byte, End: place.End.Byte, Text: literal})
			edits = append(edits, Edit{Line: place.Start.Line, Old: old, New: now})
		}
	}
	return textfile.Spliced(src, splices), edits
}
