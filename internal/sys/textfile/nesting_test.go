package textfile

import (
	"runtime/debug"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"pgregory.net/rapid"
)

// each way to nest is what comes before, what is repeated, and what comes after.
var ways = [][3]string{
	{"", "!", "true"}, {"", "-", "1"}, {"", "1+", "1"}, {"", "true&&", "true"}, {"", "1==", "1"},
	{"", "true?1:", "1"}, {"", "true?", "1"}, {"a", "[*]", ""}, {"a", ".*.b", ""}, {"a", "[b]", ""},
	{"", "[", ""}, {"", "f(", ""}, {"", "{a=", ""}, {"", `"${`, ""}, {"", "[)", ""},
	{`"`, "%{if true}", `"`}, {`"`, "%{~ for a in b}", `"`}, {"<<E\n", "%{\nif true}", "\nE\n"},
	{"(", "!\n", "true)"}, {"(", "!#c\n", "true)"}, {"{\nfor a in b: a => ", "!\n", "true}"}, {"{a=", "!/**/", "true}"}, {"", "!\n", "true"},
}

func TestEveryKindOfNestingIsBounded(t *testing.T) {
	for _, way := range ways {
		if err := CheckHCL([]byte("x = " + way[0] + strings.Repeat(way[1], MaxChain+1) + way[2])); err == nil {
			t.Errorf("%q was accepted", way)
		}
		if err := CheckHCL([]byte("x = " + way[0] + strings.Repeat(way[1], 100) + way[2])); err != nil {
			t.Errorf("a hundred of %q: %v", way, err)
		}
	}
	if CheckTemplate([]byte("# ${"+strings.Repeat("!", MaxChain+1))) == nil {
		t.Error("a template was read as a comment")
	}
	for _, text := range []string{strings.Repeat("[", 300), strings.Repeat("[}", 300), "[\"\n" + strings.Repeat("[", 300)} {
		if CheckJSON([]byte(text)) == nil {
			t.Errorf("%.20q was accepted", text)
		}
	}
}

func TestLongFlatFilesAreAccepted(t *testing.T) {
	const many = MaxChain + 1
	for _, text := range []string{
		strings.Repeat("a = b[0] ? -1 : [2]\n", many),
		"a = [" + strings.Repeat("-1, [2], ", many) + "]",
		"a = {\n" + strings.Repeat("\"k\": -1 # note\n", many) + "}",
		"a = \"" + strings.Repeat("${-1}%{if a}b%{endif}", many) + "\"",
		"# " + strings.Repeat("-", many),
	} {
		if err := CheckHCL([]byte(text)); err != nil {
			t.Errorf("%.30q: %v", text, err)
		}
	}
}

// parseAndEvaluate would overflow the test's small stack if the check let deep input through.
func parseAndEvaluate(before, repeated, after string) {
	text := []byte(before + strings.Repeat(repeated, (1<<17)/max(len(repeated), 1)) + after)
	if CheckHCL(text) == nil {
		if expr, problems := hclsyntax.ParseExpression(text, "", hcl.InitialPos); !problems.HasErrors() {
			expr.Variables()
		}
	}
	_, _ = Parse(append([]byte("x = "), text...), "", false)
	_, _ = Parse(text, "", true)
}

const smallStack = 128 << 20

func TestNoMixtureOverflowsTheStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(smallStack))
	piece := rapid.SampledFrom([]string{"!", "-", "a", "?", ":", "[", "]", "(", ")", "{", "}", "*", ".", ",", "=", "\n", `"`, "${", "%{", "if ", "for ", "#"})
	for seed := range 8 {
		parseAndEvaluate(piece.Example(seed), strings.Join(rapid.SliceOfN(piece, 1, 5).Example(seed), ""), "")
	}
}

func FuzzNesting(f *testing.F) {
	for _, way := range ways[:1] {
		f.Add(way[0], way[1], way[2])
	}
	defer debug.SetMaxStack(debug.SetMaxStack(smallStack))
	f.Fuzz(func(_ *testing.T, before, repeated, after string) { parseAndEvaluate(before, repeated, after) })
}
