package upgrade

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// disguise rewrites files in the copy of the tree so that they evaluate as the
// originals would. The function abspath is what can tell them apart, so its result
// loses the copy's prefix, and spells the tree as the user does. An archive_file
// writes while it is read, so one that is aimed at the tree by an absolute path
// is turned back to the copy.
type disguise struct{ prefix, tree, givenDir string }

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// file leaves what does not parse for the engine to report. No line changes its number.
func (d disguise) file(src []byte, name string) []byte {
	if !bytes.Contains(src, []byte("abspath")) && !bytes.Contains(src, []byte("archive_file")) {
		return src
	}
	if strings.HasSuffix(name, ".json") {
		return jsonString.ReplaceAllFunc(src, d.template)
	}
	file, problems := textfile.Parse(src, name, false)
	if problems.HasErrors() {
		return src
	}
	return d.rewrite(src, file.Body.(*hclsyntax.Body))
}

// template rewrites one string of a configuration in JSON.
func (d disguise) template(quoted []byte) []byte {
	var text string
	if !bytes.Contains(quoted, []byte("abspath")) || json.Unmarshal(quoted, &text) != nil || textfile.CheckTemplate([]byte(text)) != nil {
		return quoted
	}
	expr, problems := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos)
	if problems.HasErrors() {
		return quoted
	}
	return jsontree.Marshal(string(d.rewrite([]byte(text), expr)))
}

func (d disguise) rewrite(src []byte, top hclsyntax.Node) []byte {
	var starts, ends []splice
	// replace wraps expr in a call that exchanges the start of a path. A later one is further in.
	replace := func(expr hclsyntax.Expression, start, replacement string) {
		quote := func(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }
		pattern := "/^" + regexp.QuoteMeta(filepath.ToSlash(start)) + "(/|$)/"
		replacement = strings.ReplaceAll(filepath.ToSlash(replacement), "$", "$$") + "${1}"
		place := expr.Range()
		starts = append(starts, splice{place.Start.Byte, place.Start.Byte, "replace("})
		ends = append(ends, splice{place.End.Byte, place.End.Byte, ", " + quote(pattern) + ", " + quote(replacement) + ")"})
	}
	volume := filepath.VolumeName(d.tree)
	copied := filepath.Join(d.prefix, strings.TrimPrefix(d.tree, volume))
	_ = hclsyntax.VisitAll(top, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.Block:
			if attr := node.Body.Attributes["output_path"]; attr != nil && node.Type == "data" && slices.Index(node.Labels, "archive_file") == 0 {
				replace(attr.Expr, d.givenDir, copied)
			}
		case *hclsyntax.FunctionCallExpr:
			if strings.TrimPrefix(node.Name, "core::") == "abspath" {
				replace(node, d.prefix, volume)
				replace(node, copied, d.givenDir)
			}
		}
		return nil
	})
	slices.Reverse(ends)
	return spliced(src, append(ends, starts...))
}
