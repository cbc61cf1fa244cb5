package hclgen

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Expr is code: a reference, a function call, a template or another expression. It can stand wherever a value can,
// and as the key of a map. The zero Expr is left out like nil.
//
// A mistake in making one is reported by the [Config] or the [Marshal] that receives it.
type Expr struct{ node *node }

// node is immutable.
type node struct {
	text string
	// refs are what the text refers to, each as the leading names of a traversal.
	refs     [][]string
	problems []string
	// compound text needs parentheses before a step can follow it.
	compound bool
}

// String returns the expression's code, not yet indented.
func (x Expr) String() string {
	if x.node == nil {
		return ""
	}
	return x.node.text
}

func invalid(format string, args ...any) Expr {
	return Expr{&node{text: "null", problems: []string{fmt.Sprintf(format, args...)}}}
}

func reference(names ...string) Expr {
	return Expr{&node{text: strings.Join(names, "."), refs: [][]string{names}}}
}

// Ref refers to something by its name in the configuration, such as `var.region`, `aws_vpc.main.id` or `count.index`.
// It need not be declared yet.
func Ref(name string) Expr {
	if _, problems := hclsyntax.ParseTraversalAbs([]byte(name), "", hcl.InitialPos); problems.HasErrors() {
		return invalid("%.200q is not a reference: %s", name, problems[0].Detail)
	}
	return Code(name)
}

// Code is an expression in HCL's own syntax, for operators, for expressions and types. Its references are checked like
// any others. Never build the source from text that you do not trust: pass that as a Go string.
func Code(source string) Expr {
	src := []byte(source)
	if err := textfile.CheckHCL(src); err != nil {
		return invalid("the code's %v", err)
	}
	expr, problems := hclsyntax.ParseExpression(src, "", hcl.InitialPos)
	if problems.HasErrors() {
		return invalid("%.200q is not an expression: %s", source, problems[0].Detail)
	}
	tokens, _ := hclsyntax.LexExpression(src, "", hcl.InitialPos)
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenComment || token.Type == hclsyntax.TokenOHeredoc {
			return invalid("%.200q holds a comment or a heredoc, which would swallow what follows it", source)
		}
	}
	// The engine's fmt would remove the quotes of "${x}".
	if wrap, ok := expr.(*hclsyntax.TemplateWrapExpr); ok {
		return Code(string(wrap.Wrapped.Range().SliceBytes(src)))
	}
	n := &node{text: strings.TrimSpace(strings.TrimPrefix(source, "\ufeff"))}
	switch expr.(type) {
	case *hclsyntax.ScopeTraversalExpr, *hclsyntax.FunctionCallExpr, *hclsyntax.IndexExpr, *hclsyntax.RelativeTraversalExpr, *hclsyntax.ParenthesesExpr:
	default:
		n.compound = true
	}
	if strings.Contains(n.text, "\n") {
		n.text = "(" + strings.ReplaceAll(n.text, "\r\n", "\n") + ")"
		n.compound = false
	}
	for _, traversal := range expr.Variables() {
		names := []string{traversal.RootName()}
		for _, step := range traversal[1:] {
			attr, ok := step.(hcl.TraverseAttr)
			if !ok {
				break
			}
			names = append(names, attr.Name)
		}
		n.refs = append(n.refs, names)
	}
	return Expr{n}
}

// Null is written as null where nil would be left out.
func Null() Expr { return Expr{&node{text: "null"}} }

var functionName = regexp.MustCompile(`^[A-Za-z_][\w-]*(::[A-Za-z_][\w-]*)*$`)

// Call calls a function of the engine or of a provider.
func Call(function string, args ...any) Expr {
	if !functionName.MatchString(function) || isKeyword(function) {
		return invalid("%.200q is not the name of a function", function)
	}
	var e encoder
	texts := encodeEach(&e, args)
	return e.expr(function+"("+strings.Join(texts, ", ")+")", false)
}

// If chooses between two values.
func If(condition, then, otherwise any) Expr {
	var e encoder
	return e.expr(e.operand(condition)+" ? "+e.operand(then)+" : "+e.operand(otherwise), true)
}

// Template joins its parts into one string. A string is literal text, and anything else is interpolated.
func Template(parts ...any) Expr {
	var (
		e             encoder
		text, literal strings.Builder
		codes         []string
	)
	// Neighbouring strings are escaped as one, or "$" and "{" could meet.
	flush := func() {
		quoted := e.quote(literal.String())
		text.WriteString(quoted[1 : len(quoted)-1])
		literal.Reset()
	}
	for _, part := range parts {
		if s, ok := part.(string); ok {
			literal.WriteString(s)
			continue
		}
		if isNil(part) {
			e.problem("a template cannot interpolate nil")
		}
		dollars := literal.String()
		trimmed := strings.TrimRight(dollars, "$")
		literal.Reset()
		literal.WriteString(trimmed)
		flush()
		code := e.any(part)
		codes = append(codes, code)
		// A plain $ here would escape the interpolation.
		text.WriteString(strings.Repeat(`\u0024`, len(dollars)-len(trimmed)) + "${" + code + "}")
	}
	flush()
	if len(codes) == 1 && text.String() == "${"+codes[0]+"}" {
		// HCL would hand back the lone value unconverted.
		return e.expr("tostring("+codes[0]+")", false)
	}
	return e.expr(`"`+text.String()+`"`, false)
}

// Attr selects an attribute, or a member of a map. Several names select one within the other.
func (x Expr) Attr(names ...string) Expr {
	for _, name := range names {
		if !isName(name) {
			x = x.Index(name)
			continue
		}
		var e encoder
		x = e.expr(e.operand(x)+"."+name, false)
		// Ref("var").Attr("x") refers to var.x.
		if n := x.node; len(n.refs) == 1 && strings.Join(n.refs[0], ".")+"."+name == n.text {
			n.refs[0] = append(slices.Clone(n.refs[0]), name)
		}
	}
	return x
}

// Index selects an instance or an element by its key, which is a number, a string or an Expr.
func (x Expr) Index(key any) Expr {
	var e encoder
	return e.expr(e.operand(x)+"["+e.any(key)+"]", false)
}

// Splat applies the steps that follow it to every element, as [*] does.
func (x Expr) Splat() Expr {
	var e encoder
	return e.expr(e.operand(x)+"[*]", false)
}

func isName(s string) bool { return hclsyntax.ValidIdentifier(s) && !strings.HasPrefix(s, "\ufeff") }

func isKeyword(s string) bool {
	return slices.Contains([]string{"for", "in", "if", "else", "endif", "endfor", "null", "true", "false"}, s)
}
