package planjson

import (
	"bytes"
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
)

func TestOnlyTheCopiesAreLeftOut(t *testing.T) {
	word := rapid.SampledFrom([]string{"planned_values", "prior_state", "a", "", `"`, `\`, `\"}`, `{[`, `\\`})
	var value func(t *rapid.T, depth int) any
	object := func(t *rapid.T, depth int) map[string]any {
		members := map[string]any{}
		for _, name := range rapid.SliceOfN(word, 0, 4).Draw(t, "names") {
			members[name] = value(t, depth-1)
		}
		return members
	}
	value = func(t *rapid.T, depth int) any {
		switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
		case depth == 0 || kind == 0:
			return word.Draw(t, "word")
		case kind == 1:
			return []any{value(t, depth-1), 1}
		}
		return object(t, depth)
	}
	rapid.Check(t, func(t *rapid.T) {
		document := object(t, 4)
		text, _ := json.Marshal(document)
		for _, name := range []string{"planned_values", "prior_state"} {
			if _, isObject := document[name].(map[string]any); isObject {
				document[name] = map[string]any{}
			}
		}
		want, _ := json.Marshal(document)
		if got := withoutCopies(text); !bytes.Equal(got, want) {
			t.Fatalf("got %s, want %s", got, want)
		}
		cut := text[:rapid.IntRange(0, len(text)-1).Draw(t, "cut")]
		if _, err := Decode(cut); err == nil {
			t.Fatalf("%s was accepted", cut)
		}
	})
}
