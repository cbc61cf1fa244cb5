package inputs

import (
	"bytes"
	"encoding/json"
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
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// File is a variable or backend file, ready for the engine: UTF-8 with no BOM.
type File struct {
	// Origin is the path that the user gave, or "" for values given directly.
	Origin string
	text   []byte
	isJSON bool
}

// Files is a list of them, in which later values win.
type Files []File

// WithValues returns the list with one more file, which has these JSON values, if there are any.
func (fs Files) WithValues(values map[string]json.RawMessage) Files {
	if len(values) == 0 {
		return fs
	}
	return append(slices.Clip(fs), File{text: jsontree.Marshal(values), isJSON: true})
}

// withExpression returns the list with one more file, which sets the name to an HCL expression.
func (fs Files) withExpression(name, expression string) Files {
	return append(slices.Clip(fs), File{text: fmt.Appendf(nil, "%s = (%s\n)\n", name, expression)})
}

// Write puts the files in dir, readable by their owner alone, and returns their paths.
func (fs Files) Write(dir, prefix string) (paths []string, err error) {
	for i, f := range fs {
		path := filepath.Join(dir, fmt.Sprintf("%s-%d.tfvars", prefix, i))
		if f.isJSON {
			path += ".json"
		}
		if err := os.WriteFile(path, f.text, 0o600); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// values maps names to JSON.
type values map[string]json.RawMessage

// setting is the JSON of one value, or the reason that tfrun cannot evaluate it.
type setting struct {
	value    json.RawMessage
	mistakes diags.Diagnostics
}

var crlfHeredoc = regexp.MustCompile(`<<-?[\w-]+\r\n`)

// readFile reads a file of NAME = VALUE settings. Its diagnostics quote none of it.
func readFile(bounds files.Bounds, dir, path, what string) (File, map[string]setting, diags.Diagnostics) {
	var problems diags.Diagnostics
	full := files.Resolve(dir, path)
	text, err := textfile.ReadWithin(bounds.IfEntered(full), full)
	if err != nil {
		problems.Fail(&diags.InvalidArgumentsError{}, "Cannot read the "+what, err.Error()+".")
		return File{}, nil, problems
	}
	if bytes.IndexByte(text, 0) >= 0 {
		problems.Fail(&diags.InvalidArgumentsError{}, "Cannot read the "+what,
			fmt.Sprintf("%s has NUL bytes, so it is binary, or UTF-16 without a byte order mark. Save it as UTF-8.", path))
		return File{Origin: path}, nil, problems
	}
	if bytes.IndexByte(text, '\r') >= 0 && bytes.IndexByte(text, '\n') < 0 && !strings.EqualFold(filepath.Ext(path), ".json") {
		problems.Fail(&diags.InvalidArgumentsError{}, "Cannot read the "+what,
			fmt.Sprintf("The lines of %s end in CR alone. Save it with LF or CRLF line endings.", path))
		return File{Origin: path}, nil, problems
	}
	f := File{Origin: path, text: text, isJSON: strings.EqualFold(filepath.Ext(path), ".json")}
	if !f.isJSON && crlfHeredoc.Match(text) {
		problems.Warn("Heredoc with CRLF line endings",
			fmt.Sprintf("%s has CRLF line endings, which become part of the value of a heredoc, as they do for the engine. Save it with LF if the value should not have them.", path))
	}
	parsed, mistakes := textfile.Parse(text, path, f.isJSON)
	found := map[string]setting{}
	if !mistakes.HasErrors() {
		var attrs hcl.Attributes
		attrs, mistakes = parsed.Body.JustAttributes()
		for name, attr := range attrs {
			value, more := evaluate(attr.Expr)
			found[name] = setting{value, unquoted(more)}
		}
	}
	return f, found, append(problems, unquoted(mistakes)...)
}

// evaluateText parses and evaluates a constant expression. The name stands for its file.
func evaluateText(name, text string) ([]byte, hcl.Diagnostics) {
	if err := textfile.CheckHCL([]byte(text)); err != nil {
		return nil, hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Invalid value for a variable", Detail: fmt.Sprintf("In %s, %s.", name, err)}}
	}
	expr, mistakes := hclsyntax.ParseExpression([]byte(text), name, hcl.InitialPos)
	if mistakes.HasErrors() {
		return nil, mistakes
	}
	return evaluate(expr)
}

// evaluate gives a constant expression's value as JSON.
func evaluate(expr hcl.Expression) ([]byte, hcl.Diagnostics) {
	value, mistakes := expr.Value(nil)
	if mistakes.HasErrors() {
		return nil, mistakes
	}
	text, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	if err != nil {
		return nil, hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Unusable value", Detail: err.Error(), Subject: expr.Range().Ptr()}}
	}
	return text, nil
}

// decode is the reverse of evaluate. What is not JSON becomes null.
func decode(text json.RawMessage) cty.Value {
	var decoded ctyjson.SimpleJSONValue
	if err := decoded.UnmarshalJSON(text); err != nil {
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return decoded.Value
}

// expression writes a JSON value as HCL in which every string is literal.
func expression(text json.RawMessage) string {
	return string(hclwrite.TokensForValue(decode(text)).Bytes())
}

var quotation = regexp.MustCompile(`"(?:[^"\\]|\\.){4,}"`)

// unquoted converts HCL's diagnostics about an input. A value that did not parse
// cannot be masked later, so whatever they quote of it is dropped here.
func unquoted(mistakes hcl.Diagnostics) (problems diags.Diagnostics) {
	problems.AddHCL(mistakes)
	for i := range problems {
		problems[i].Detail = quotation.ReplaceAllString(problems[i].Detail, `"..."`)
		problems[i].Cause = &diags.InvalidArgumentsError{}
	}
	return problems
}
