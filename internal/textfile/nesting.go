package textfile

import (
	"bytes"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// MaxDepth is how deeply brackets may nest. HCL's parsers recurse, and a stack
// overflow cannot be recovered from.
const MaxDepth = 256

// ErrTooDeep is the refusal of input that nests past MaxDepth.
var ErrTooDeep = fmt.Errorf("brackets nest deeper than the limit of %d", MaxDepth)

// CheckJSON refuses JSON text that nests too deeply.
func CheckJSON(src []byte) error {
	depth, quoted := 0, false
	for i := 0; i < len(src); i++ {
		switch c := src[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			if depth++; depth > MaxDepth {
				return ErrTooDeep
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return nil
}

// CheckHCL refuses native HCL that nests too deeply.
func CheckHCL(src []byte) error {
	if bytes.Count(src, []byte("["))+bytes.Count(src, []byte("{"))+bytes.Count(src, []byte("(")) <= MaxDepth {
		return nil
	}
	tokens, _ := hclsyntax.LexConfig(src, "", hcl.InitialPos)
	depth := 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen,
			hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			if depth++; depth > MaxDepth {
				return ErrTooDeep
			}
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(depth-1, 0)
		}
	}
	return nil
}

// Parse parses HCL in its native or JSON syntax, within MaxDepth. The file is
// nil when the text was refused.
func Parse(src []byte, filename string, isJSON bool) (*hcl.File, hcl.Diagnostics) {
	check := CheckHCL
	if isJSON {
		check = CheckJSON
	}
	if err := check(src); err != nil {
		return nil, hcl.Diagnostics{{
			Severity: hcl.DiagError,
			Summary:  "File nests too deeply",
			Detail:   fmt.Sprintf("In %s, %s.", filename, err),
		}}
	}
	if isJSON {
		return hcljson.Parse(src, filename)
	}
	return hclsyntax.ParseConfig(src, filename, hcl.InitialPos)
}
