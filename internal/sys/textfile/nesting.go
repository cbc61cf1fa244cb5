package textfile

import (
	"bytes"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
)

// HCL's parsers and evaluators recurse, and a stack overflow cannot be recovered from.
const (
	// MaxDepth is how deeply brackets, strings and template directives may nest.
	MaxDepth = 256
	// MaxChain is how many operators, conditions, indexes and splats an expression may
	// have on the way to any one of its parts. Each is a level of its tree.
	MaxChain = 10_000
)

// The refusals of input past those limits.
var (
	ErrTooDeep = fmt.Errorf("brackets nest deeper than the limit of %d", MaxDepth)
	ErrTooLong = fmt.Errorf("an expression chains more than the limit of %d operators", MaxChain)
)

// CheckJSON refuses JSON text that nests too deeply.
func CheckJSON(src []byte) error {
	var open []byte
	quoted := false
	for i := 0; i < len(src); i++ {
		switch c := src[i]; {
		case c < ' ':
			quoted = false // as HCL's scanner has it
		case quoted && c == '\\' && i+1 < len(src) && src[i+1] >= ' ':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[':
			open = append(open, ']')
		case c == '{':
			open = append(open, '}')
		case len(open) > 0 && c == open[len(open)-1]:
			open = open[:len(open)-1]
		}
		if len(open) > MaxDepth {
			return ErrTooDeep
		}
	}
	return nil
}

// CheckHCL refuses a file or an expression in native HCL that nests too deeply.
func CheckHCL(src []byte) error { return checkTokens(src, hclsyntax.LexConfig) }

// CheckTemplate is CheckHCL for the inside of a string.
func CheckTemplate(src []byte) error { return checkTokens(src, hclsyntax.LexTemplate) }

func countAny(src []byte, characters string) (n int) {
	for _, c := range []byte(characters) {
		n += bytes.Count(src, []byte{c})
	}
	return n
}

func checkTokens(src []byte, lex func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)) error {
	if countAny(src, "[{(") <= MaxDepth && countAny(src, "[!-+*/%?<>=&|") <= MaxChain {
		return nil // as for most files, which are then not lexed twice
	}
	tokens, _ := lex(src, "", hcl.InitialPos)
	n := nesting{levels: []level{{}}}
	for _, token := range tokens {
		n.take(token)
		if len(n.levels)-1+n.directives > MaxDepth {
			return ErrTooDeep
		}
		if n.levels[len(n.levels)-1].chain > MaxChain {
			return ErrTooLong
		}
	}
	return nil
}

// nesting follows how deep a parser would be, or deeper, after each token.
type nesting struct {
	levels []level
	// directives counts the template's ifs and fors that are open.
	directives int
	// previous is the last token that is not a comment or a newline.
	previous hclsyntax.TokenType
}

// level is the inside of one pair of brackets.
type level struct {
	closer hclsyntax.TokenType
	// chain counts the links on the way to here, of which outer lie outside these brackets.
	chain, outer int
	// oneExpression says that a newline does not end an expression here.
	oneExpression bool
}

func (n *nesting) take(token hclsyntax.Token) {
	current := &n.levels[len(n.levels)-1]
	enter := func(closer hclsyntax.TokenType) {
		n.levels = append(n.levels, level{closer, current.chain, current.chain, closer != hclsyntax.TokenCBrace})
	}
	switch token.Type {
	case hclsyntax.TokenNewline, hclsyntax.TokenComment:
		// A bare expression, such as a -var, has no brackets and goes on past a newline. It has no "=" either.
		if len(n.levels) > 1 && !current.oneExpression && bytes.HasSuffix(token.Bytes, []byte("\n")) {
			current.chain = current.outer
		}
		return
	case hclsyntax.TokenComma, hclsyntax.TokenEqual:
		current.chain = current.outer
	case hclsyntax.TokenOBrack:
		current.chain++ // it may be an index
		enter(hclsyntax.TokenCBrack)
	case hclsyntax.TokenOParen:
		enter(hclsyntax.TokenCParen)
	case hclsyntax.TokenOBrace:
		enter(hclsyntax.TokenCBrace)
	case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
		enter(hclsyntax.TokenTemplateSeqEnd)
	case hclsyntax.TokenIdent:
		word := string(token.Bytes)
		switch {
		case n.previous == hclsyntax.TokenOBrace && word == "for":
			current.oneExpression = true
		case n.previous != hclsyntax.TokenTemplateControl:
		case word == "if" || word == "for":
			n.directives++
		case word == "endif" || word == "endfor":
			n.directives = max(n.directives-1, 0)
		}
	case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenPlus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
		hclsyntax.TokenQuestion, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual,
		hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
		current.chain++
	case current.closer:
		if len(n.levels) > 1 {
			n.levels = n.levels[:len(n.levels)-1]
		}
	}
	n.previous = token.Type
}

// Parse parses HCL in its native or JSON syntax, within the limits. The file is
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
