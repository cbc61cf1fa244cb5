package all

import (
	"testing"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

func anyType(t *rapid.T, depth int) cty.Type {
	kinds := 8
	if depth == 0 {
		kinds = 3
	}
	part := func() cty.Type { return anyType(t, depth-1) }
	return []func() cty.Type{
		func() cty.Type { return cty.String },
		func() cty.Type { return cty.Number },
		func() cty.Type { return cty.Bool },
		func() cty.Type { return cty.List(part()) },
		func() cty.Type { return cty.Set(part()) },
		func() cty.Type { return cty.Map(part()) },
		func() cty.Type { return cty.Tuple([]cty.Type{part(), part()}) },
		func() cty.Type { return cty.Object(map[string]cty.Type{"arn": part(), "0": part()}) },
	}[rapid.IntRange(0, kinds-1).Draw(t, "kind")]()
}

func TestAPlaceholderHasItsType(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		wanted := anyType(t, 3)
		text := jsontree.Marshal(placeholder(wanted, "x"))
		if _, err := ctyjson.Unmarshal(text, wanted); err != nil {
			t.Fatalf("%s is no %#v: %v", text, wanted, err)
		}
	})
}

func TestFillKeepsWhatIsKnown(t *testing.T) {
	t.Parallel()
	wanted := cty.Object(map[string]cty.Type{"name": cty.String, "port": cty.Number, "role_arn": cty.String, "ids": cty.Set(cty.String)})
	value := jsontree.Tree([]byte(`{"name": "db", "ids": ["a", null, null]}`))
	unknown := jsontree.Tree([]byte(`{"port": true, "role_arn": true, "ids": [false, true, true]}`))
	const want = `{"ids":["a","placeholder-db-ids-1","placeholder-db-ids-2"],"name":"db","port":1,"role_arn":"arn:aws:iam::000000000000:role/placeholder-db-role-arn"}`
	if got := string(jsontree.Marshal(fill(value, unknown, wanted, "db"))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAPlaceholderTakesTheFormThatIsKnown(t *testing.T) {
	for want, o := range map[string]output{
		"arn:aws:sns:us-east-1:1:placeholder-x":        {Before: "arn:aws:sns:us-east-1:1:events"},
		"https://placeholder-x":                        {Before: []any{"https://example.com/queue"}},
		"arn:aws:iam::000000000000:role/placeholder-x": {Source: "arn"},
		"placeholder-x":                                {Before: "https://secret", Sensitive: true, Source: "id"},
	} {
		if got := o.inItsForm(placeholderText("x")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
