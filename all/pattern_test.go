package all

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/project/static"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// randomValue builds the same value from the same seed, around an input. It spoils the fixed leaf with that number, and counts those leaves.
func randomValue(random *rand.Rand, input string, depth int, spoiled int, fixed *int) any {
	switch kind := random.IntN(3 + 2*min(depth, 1)); kind {
	case 0:
		return digest(input)
	case 1, 2:
		*fixed++
		text := "fixed-" + strings.Repeat("i", *fixed) + map[bool]string{true: "!"}[*fixed == spoiled]
		if kind == 2 {
			return []string{text + "/" + input, input + "/" + text + "/" + input, input + ":" + text}[random.IntN(3)]
		}
		return text
	case 3:
		return map[string]any{"a": randomValue(random, input, depth-1, spoiled, fixed), "b": randomValue(random, input, depth-1, spoiled, fixed)}
	}
	return []any{randomValue(random, input, depth-1, spoiled, fixed), randomValue(random, input, depth-1, spoiled, fixed)}
}

func TestAPatternFitsOnlyWhatThePlaceholderChanges(t *testing.T) {
	var first, second guesses
	first.add("net", "placeholder-id")
	second.add("net", vary("placeholder-id"))
	gap := func(string) string { return static.Unknown }
	c := comparison{gaps: first.replacer(gap), otherGaps: second.replacer(gap), words: first.replacer(func(string) string { return "?" }), whole: "?"}
	for seed := range uint64(500) {
		var leaves int
		build := func(input string, spoiled int) any {
			leaves = 0
			return randomValue(rand.New(rand.NewPCG(seed, 1)), input, 4, spoiled, &leaves)
		}
		made, shown := c.compare(build("placeholder-id", 0), build(varyText("placeholder-id"), 0))
		var p pattern
		if err := json.Unmarshal(jsontree.Marshal(made), &p); err != nil || !p.fits(build("vpc-1", 0)) {
			t.Fatalf("seed %d: %v, or %s does not fit the real value", seed, err, jsontree.Marshal(p))
		}
		if stored := string(jsontree.Marshal(made)); strings.Contains(stored, "fixed") {
			t.Fatalf("seed %d: a value is stored in %s", seed, stored)
		}
		if text := string(jsontree.Marshal(shown)); strings.Contains(text, "placeholder") || strings.Contains(text, digest("placeholder-id")) {
			t.Fatalf("seed %d: %s is shown", seed, text)
		}
		for spoiled := 1; spoiled <= leaves; spoiled++ {
			if other := build("vpc-1", spoiled); p.fits(other) {
				t.Fatalf("seed %d: %s fits %s", seed, jsontree.Marshal(other), jsontree.Marshal(p))
			}
		}
	}
}
