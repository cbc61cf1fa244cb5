package upgrade

import (
	"bytes"
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/textfile"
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
		out, done = append(append(out, src[done:s.start]...), s.text...), s.end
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
			place, literal := attr.Expr.Range(), string(jsontree.Marshal(now))
			if !isJSON && src[place.End.Byte-1] == '\r' {
				place.End.Byte-- // a heredoc's closing marker takes half of the line ending
			}
			splices = append(splices, splice{place.Start.Byte, place.End.Byte, literal})
			edits = append(edits, Edit{Line: place.Start.Line, Old: old, New: now})
		}
	}
	return spliced(src, splices), edits
}

// disguise rewrites a file in the copy of the tree so that it evaluates as the
// original would. The function abspath is what can tell them apart, so its result
// loses the copy's prefix. An archive_file writes while it is read, so one that
// is aimed at the tree by an absolute path is turned back to the copy.
func disguise(src []byte, name, prefix, tree string) []byte {
	if !bytes.Contains(src, []byte("abspath")) && !bytes.Contains(src, []byte("archive_file")) {
		return src
	}
	file, problems := textfile.Parse(src, name, false)
	if problems.HasErrors() {
		return src
	}
	var splices []splice
	replace := func(expr hclsyntax.Expression, start, replacement string) {
		quote := func(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }
		pattern := "/^" + regexp.QuoteMeta(filepath.ToSlash(start)) + "(/|$)/"
		replacement = strings.ReplaceAll(filepath.ToSlash(replacement), "$", "$$") + "${1}"
		place := expr.Range()
		// The closing text goes before that of any call around this one.
		splices = slices.Insert(splices, 0, splice{place.End.Byte, place.End.Byte, ", " + quote(pattern) + ", " + quote(replacement) + ")"})
		splices = append(splices, splice{place.Start.Byte, place.Start.Byte, "replace("})
	}
	volume := filepath.VolumeName(tree)
	_ = hclsyntax.VisitAll(file.Body.(*hclsyntax.Body), func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.Block:
			if attr := node.Body.Attributes["output_path"]; attr != nil && node.Type == "data" && slices.Index(node.Labels, "archive_file") == 0 {
				replace(attr.Expr, tree, filepath.Join(prefix, strings.TrimPrefix(tree, volume)))
			}
		case *hclsyntax.FunctionCallExpr:
			if strings.TrimPrefix(node.Name, "core::") == "abspath" {
				replace(node, prefix, volume)
			}
		}
		return nil
	})
	return spliced(src, splices)
}
