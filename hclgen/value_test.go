package hclgen_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/hclgen"
	"github.com/tfrun-sdk/tfrun/state"
)

type m = map[string]any

func awkwardText() *rapid.Generator[string] {
	pieces := []string{"$", "$", "%", "{", "}", "${", "%{", "~", `"`, `\`, "\n", "\r", "\x00", "\ufeff", "\u0303", "\u200d", "\u0600", "for", "null", "a", "-", "#", "/*", "<<EOT", " "}
	return rapid.Map(rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(pieces), rapid.SampledFrom(pieces), rapid.StringN(0, 3, -1)), 0, 6),
		func(parts []string) string { return norm.NFC.String(strings.Join(parts, "")) })
}

func jsonValue(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), awkwardText().AsAny(),
		rapid.Map(rapid.StringMatching(`-?(0|[1-9][0-9]{0,40})(\.[0-9]{1,30})?([eE][+-]?[0-9]{1,2})?`), func(s string) any { return json.Number(s) }),
	}
	if depth > 0 {
		inner := jsonValue(depth - 1)
		kinds = append([]*rapid.Generator[any]{rapid.MapOfN(awkwardText(), inner, 0, 4).AsAny(), rapid.SliceOfN(inner, 0, 4).AsAny()}, kinds...)
	}
	return rapid.OneOf(kinds...)
}

// evaluate reads v's expression back as an attribute's value.
func evaluate(t *rapid.T, v any, variables map[string]cty.Value) cty.Value {
	text, err := hclgen.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	src := "x = " + string(text) + "\n"
	file, problems := hclsyntax.ParseConfig([]byte(src), "", hcl.InitialPos)
	if problems.HasErrors() {
		t.Fatalf("%s: %v", src, problems)
	}
	if formatted := string(hclwrite.Format([]byte(src))); formatted != src {
		t.Fatalf("formatting changed\n%s to\n%s", src, formatted)
	}
	got, problems := file.Body.(*hclsyntax.Body).Attributes["x"].Expr.Value(&hcl.EvalContext{Variables: variables})
	if problems.HasErrors() {
		t.Fatalf("%s: %v", src, problems)
	}
	return got
}

func TestValuesComeBackEqual(t *testing.T) {
	values := jsonValue(3)
	rapid.Check(t, func(t *rapid.T) {
		v := values.Draw(t, "value")
		raw, err := json.Marshal(v)
		var want ctyjson.SimpleJSONValue
		if err := errors.Join(err, want.UnmarshalJSON(raw)); err != nil {
			t.Fatal(err)
		}
		if got := evaluate(t, v, nil); !got.RawEquals(want.Value) {
			t.Fatalf("got %#v, want %#v", got, want.Value)
		}
	})
}

func TestTemplateTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts, want := []any{"<"}, "<"
		for range rapid.IntRange(0, 5).Draw(t, "parts") {
			if rapid.Bool().Draw(t, "code") {
				parts, want = append(parts, hclgen.Ref("v")), want+"|"
			} else {
				text := awkwardText().Draw(t, "text")
				parts, want = append(parts, text), want+text
			}
		}
		if got := evaluate(t, hclgen.Template(parts...), map[string]cty.Value{"v": cty.StringVal("|")}); !got.RawEquals(cty.StringVal(want)) {
			t.Fatalf("got %#v, want %q", got, want)
		}
	})
}

func TestMarshal(t *testing.T) {
	type base struct {
		ID string `json:"id"`
	}
	type tagged struct {
		base
		Port   *int        `hcl:"port"`
		Ref    hclgen.Expr `hcl:"ref"`
		Empty  []int       `hcl:"empty,omitempty"`
		Zero   int         `hcl:"zero"`
		Hidden int         `hcl:"-"`
		More   m           `hcl:",remain"`
	}
	x := hclgen.Ref("a.b")
	shared := []int{1}
	for _, c := range []struct {
		v    any
		want string
	}{
		{m{"for": nil}, `{ "for" = null }`},
		{tagged{base: base{"i"}, Empty: []int{}, More: m{"a": 1}}, `{ a = 1 id = "i" zero = 0 }`},
		{map[any]any{x: 1, 2: true}, `{ "2" = true (a.b) = 1 }`},
		{[]any{shared, shared, []int(nil)}, `[[1], [1], null]`},
		{[]any{uint64(math.MaxUint64), new(big.Int).Lsh(big.NewInt(1), 70), float32(0.1), big.NewFloat(0.5)}, `[18446744073709551615, 1180591620717411303424, 0.1, 0.5]`},
		{[]any{netip.MustParsePrefix("10.0.0.0/8"), time.Minute, json.RawMessage(`[1e2]`)}, `["10.0.0.0/8", "1m0s", [1e2]]`},
		{x.Index(0).Attr("tags", "k8s.io/x").Splat().Attr("id"), `a.b[0].tags["k8s.io/x"][*].id`},
		{hclgen.If(hclgen.Code("a.b > 1"), x, nil).Attr("id"), `((a.b > 1) ? a.b : null).id`},
		{hclgen.Call("provider::aws::arn_parse", hclgen.Template("arn:", x, ":", 1)), `provider::aws::arn_parse("arn:${a.b}:${1}")`},
		{hclgen.Template(x), `tostring(a.b)`},
		{hclgen.Code(`"${a.b}"`), `a.b`},
		{hclgen.Code("1 +\r\n2"), `(1 + 2)`},
	} {
		got, err := hclgen.Marshal(c.v)
		if line := strings.Join(strings.Fields(string(got)), " "); err != nil || line != c.want {
			t.Errorf("got %s, %v\nwant %s", line, err, c.want)
		}
	}
}

func TestMarshalRefuses(t *testing.T) {
	type link struct {
		*link
		Next *link `hcl:"next"`
	}
	ring, embedded, loop, self := &link{}, &link{}, m{}, make([]any, 1)
	ring.Next, embedded.link, loop["a"], loop["b"], self[0] = ring, embedded, loop, loop, self
	var pointer, deep any
	pointer = &pointer
	for range 300 {
		deep = []any{deep}
	}
	var doubling any = strings.Repeat("x", 1<<10)
	for range 100 {
		doubling = []any{doubling, doubling}
	}
	s, err := state.Read(strings.NewReader(`{"version":4,"outputs":{"o":{"value":"x","sensitive":true}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct {
		v    any
		want string
	}{
		{ring, "next: the value has a cycle"}, {embedded, "cycle"}, {loop, "cycle"}, {self, "cycle"}, {pointer, "cycle"},
		{deep, "deeper"}, {doubling, "larger"},
		{m{"a": []any{make(chan int)}}, "a[0]: unsupported type chan int"},
		{func() {}, "unsupported"}, {1i, "unsupported"}, {[]byte("x"), "unsupported"}, {cty.True, "no exported fields"},
		{map[float64]int{1: 1}, "key"}, {m{"é": 1, "e\u0301": 2}, "twice"},
		{math.NaN(), "no number"}, {json.Number("1 + file(x)"), "not a number"}, {json.Number(""), "not a number"},
		{"\xff", "UTF-8"}, {m{"\xff": 1}, "UTF-8"},
		{struct{ A int }{}, "needs a tag"}, {struct{ *time.Time }{}, "panicked"},
		{[]any{hclgen.Block{}}, "nested block"}, {[]hclgen.Expr{{}}, "before it is set"}, {hclgen.Expr{}.Attr("id"), "before it is set"},
		{hclgen.Ref("file(x)"), "not a reference"}, {hclgen.Call("f(x)"), "function"}, {hclgen.Code("1 # c"), "comment"}, {hclgen.Code("1 +"), "not an expression"},
		{s.Outputs["o"], "Reveal"},
	} {
		var problems *diags.Error
		if got, err := hclgen.Marshal(c.v); got != nil || !errors.As(err, &problems) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("case %d: got %.80s, %v; want %q", i, got, err, c.want)
		}
	}
}
