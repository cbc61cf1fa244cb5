package arguments_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/plans"
)

type common struct{ Ratio *big.Rat }

type settings struct {
	common
	Size   big.Int             `json:"size"`
	Floats map[int][]big.Float `json:"floats"`
	Unset  *big.Int            `json:"unset,omitempty"`
	Hidden string              `json:"-"`
}

func TestGoValues(t *testing.T) {
	huge, _ := new(big.Int).SetString("123456789012345678901234567890", 10)
	v := arguments.Value("v", settings{common: common{big.NewRat(1, 8)}, Size: *huge, Floats: map[int][]big.Float{1: {*big.NewFloat(1.5)}}, Hidden: "\xff"})
	want := `{"Ratio":0.125,"floats":{"1":[1.5]},"size":123456789012345678901234567890}`
	if got, _ := v.Reveal(); got != want || (arguments.Plan{Vars: arguments.Vars{v}}).Validate().HasErrors() {
		t.Errorf("got %s", got)
	}
	passed := arguments.Value("v", []any{plans.NewValue(json.RawMessage(`"real"`), true)})
	if got, _ := passed.Reveal(); got != `["real"]` || !passed.Secret {
		t.Errorf("a sensitive output passed on gave %s, secret: %v", got, passed.Secret)
	}
	if got := fmt.Sprint(arguments.Values(map[string]int{"b": 1, "a": 2})); got != "[-var=a=... -var=b=...]" {
		t.Error(got)
	}
}

// encoding/json would pass most of these on as something else.
func TestGoValuesThatWouldChangeAreRefused(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"] = cycle
	for name, value := range map[string]any{
		"binary": []string{"\xff"}, "binary key": map[string]int{"\xff": 1}, "a third": big.NewRat(1, 3),
		"opaque": cty.StringVal("x"), "NaN": math.NaN(), "function": t.Log, "cycle": cycle,
	} {
		if !(arguments.Plan{Vars: arguments.Vars{arguments.Value("v", value)}}).Validate().HasErrors() {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestVarsKeepOrderAndText(t *testing.T) {
	for seed := range 200 {
		texts := rapid.SliceOf(rapid.String()).Example(seed)
		var args []string
		for _, text := range texts {
			args = append(args, "-var", "v="+text, "-var-file=f"+text)
		}
		parsed, problems := arguments.ParsePlan(args)
		for i, text := range texts {
			if got, _ := parsed.Vars[2*i].Reveal(); problems.HasErrors() || got != text || parsed.Vars[2*i+1].Path != "f"+text {
				t.Fatalf("seed %d: %q gave %q: %v", seed, text, got, problems)
			}
		}
	}
}
