package inputs

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/textfile"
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
type values map[string][]byte

var crlfHeredoc = regexp.MustCompile(`<<-?[\w-]+\r\n`)

// readFile reads a file of NAME = VALUE settings. Its diagnostics quote none of it.
func readFile(dir, path, what string) (File, values, diags.Diagnostics) {
	var problems diags.Diagnostics
	text, err := textfile.Read(config.Resolve(dir, path))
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
	found := values{}
	if !mistakes.HasErrors() {
		var attrs hcl.Attributes
		attrs, mistakes = parsed.Body.JustAttributes()
		for name, attr := range attrs {
			value, more := evaluate(attr.Expr)
			found[name], mistakes = value, append(mistakes, more...)
		}
	}
	return f, found, append(problems, unquoted(mistakes)...)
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
