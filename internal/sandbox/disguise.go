package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// addedSuffix ends the name of each configuration file that a sandbox has and the original has not.
const addedSuffix = "_tfrun_override.tf"

// Disguise rewrites copied files so that they evaluate as the originals would. The result of
// abspath loses the sandbox's prefix, and fileset passes over the files that were added.
type Disguise struct {
	Prefix string
	// Tree, if set, is a copied folder, and GivenDir the user's spelling of it. An archive_file writes
	// while it is read, so one that is aimed at that folder by an absolute path is turned back to the copy.
	Tree, GivenDir string
}

// Module disguises the configuration files in a copied folder, and returns the paths of those that it has changed.
func (d Disguise) Module(dir string) (changed []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !config.IsFileName(path) || strings.HasSuffix(path, addedSuffix) {
			continue
		}
		text, _ := textfile.Read(path) // the engine reports it
		if edited := d.File(text, path); !bytes.Equal(edited, text) {
			changed = append(changed, path)
			err = errors.Join(err, WriteFile(path, edited))
		}
	}
	return changed, err
}

var revealing = regexp.MustCompile(`abspath|fileset|archive_file`)

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// File leaves what does not parse for the engine to report. No line changes its number.
func (d Disguise) File(src []byte, name string) []byte {
	if !revealing.Match(src) {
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
func (d Disguise) template(quoted []byte) []byte {
	var text string
	if !revealing.Match(quoted) || json.Unmarshal(quoted, &text) != nil || textfile.CheckTemplate([]byte(text)) != nil {
		return quoted
	}
	expr, problems := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos)
	if problems.HasErrors() {
		return quoted
	}
	return jsontree.Marshal(string(d.rewrite([]byte(text), expr)))
}

func (d Disguise) rewrite(src []byte, top hclsyntax.Node) []byte {
	var starts, ends []textfile.Splice
	// A later wrap of one expression is further in.
	wrap := func(expr hclsyntax.Expression, before, after string) {
		place := expr.Range()
		starts = append(starts, textfile.Splice{Start: place.Start.Byte, End: place.Start.Byte, Text: before})
		ends = append(ends, textfile.Splice{Start: place.End.Byte, End: place.End.Byte, Text: after})
	}
	exchangeStart := func(expr hclsyntax.Expression, start, replacement string) {
		quote := func(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }
		pattern := "/^" + regexp.QuoteMeta(filepath.ToSlash(start)) + "(/|$)/"
		replacement = strings.ReplaceAll(filepath.ToSlash(replacement), "$", "$$") + "${1}"
		wrap(expr, "replace(", ", "+quote(pattern)+", "+quote(replacement)+")")
	}
	volume := filepath.VolumeName(cmp.Or(d.Tree, d.Prefix))
	copied := filepath.Join(d.Prefix, strings.TrimPrefix(d.Tree, volume))
	config.Visit([]hclsyntax.Node{top}, func(node hclsyntax.Node) {
		switch node := node.(type) {
		case *hclsyntax.Block:
			if attr := node.Body.Attributes["output_path"]; attr != nil && d.Tree != "" && node.Type == "data" && slices.Index(node.Labels, "archive_file") == 0 {
				exchangeStart(attr.Expr, d.GivenDir, copied)
			}
		case *hclsyntax.FunctionCallExpr:
			switch strings.TrimPrefix(node.Name, "core::") {
			case "abspath":
				exchangeStart(node, d.Prefix, volume)
				if d.Tree != "" {
					exchangeStart(node, copied, d.GivenDir)
				}
			case "fileset":
				wrap(node, "toset(compact([for tfrun_file in ", fmt.Sprintf(` : trimsuffix(tfrun_file, %q) == tfrun_file ? tfrun_file : ""]))`, addedSuffix))
			}
		}
	})
	slices.Reverse(ends)
	return textfile.Spliced(src, append(ends, starts...))
}
