package state_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/state"
)

func address(t testing.TB, s string) state.Address {
	t.Helper()
	a, err := state.ParseAddress(s)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestParseAddress(t *testing.T) {
	for in, want := range map[string]string{
		`module.a`:                          `module.a`,
		`module.a[0].module.b["x.y"]`:       `module.a[0].module.b["x.y"]`,
		`data.aws_ami.base[007]`:            `data.aws_ami.base[7]`,
		`module.module.ephemeral.a_b.c`:     `module.module.ephemeral.a_b.c`,
		`resource.a_b.c`:                    `a_b.c`,
		` a_b.c [ "\u0041$${x}\n\u0001" ] `: `a_b.c["A$${x}\n\u0001"]`,
	} {
		if got := address(t, in).String(); got != want {
			t.Errorf("%s: got %s, want %s", in, got, want)
		}
	}
	for in, want := range map[string]string{
		``: "empty", `a_b`: "type and a name", `module`: "module call", `data.a_b`: "type and a name",
		`a_b.c[key]`: "shell", `a_b.c[1.5]`: "whole number", `a_b.c[1e30]`: "whole number", `a_b.c.id`: "no attribute",
		`a_b.c[0][1]`: "two instance keys", `a_b[0].c`: "type and a name", strings.Repeat("a", 1<<17): "longer",
	} {
		if _, err := state.ParseAddress(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", in, err, want)
		}
	}
}

func TestContains(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{`module.a`, `module.a[0].x_y.z`, true},
		{`module.a`, `module.a.module.b`, true},
		{`module.a`, `module.ab.x_y.z`, false},
		{`module.a[1]`, `module.a[10].x_y.z`, false},
		{`module.a[0]`, `module.a`, false},
		{`module.a.module.b`, `module.a[0].module.b.x_y.z`, false},
		{`x_y.z`, `x_y.z["k"]`, true},
		{`x_y.z[0]`, `x_y.z`, false},
		{`x_y.z[0]`, `x_y.z["0"]`, false},
		{`x_y.z`, `data.x_y.z`, false},
		{`x_y.z`, `module.a.x_y.z`, false},
	} {
		if got := address(t, c.a).Contains(address(t, c.b)); got != c.want {
			t.Errorf("%s contains %s: got %v", c.a, c.b, got)
		}
	}
}

func TestCompare(t *testing.T) {
	order := []string{
		`data.z_z.z`, `a_a.a`, `a_a.a[2]`, `a_a.a[10]`, `a_a.a["10"]`, `a_a.a["2"]`,
		`module.a`, `module.a.z_z.z`, `module.a.module.a`, `module.a[2].a_a.a`, `module.a[10]`, `module.b`,
	}
	for i, a := range order {
		for j, b := range order {
			if got := address(t, a).Compare(address(t, b)); (got < 0) != (i < j) || (got == 0) != (i == j) {
				t.Errorf("%s against %s: got %d", a, b, got)
			}
		}
	}
}

func TestAddressRoundTrip(t *testing.T) {
	piece := rapid.OneOf(rapid.SampledFrom([]string{"$", "%", "{", "}", `"`, `\`, "]", ".module.", "\n"}), rapid.StringN(0, 2, -1))
	key := rapid.OneOf(rapid.Just(state.Key{}), rapid.Map(rapid.IntMin(0), state.IntKey),
		rapid.Map(rapid.SliceOfN(piece, 0, 6), func(p []string) state.Key {
			return state.StringKey(norm.NFC.String(strings.Join(p, "")))
		}))
	rapid.Check(t, func(t *rapid.T) {
		steps := []state.ModuleStep{{Name: "a", Key: key.Draw(t, "a")}, {Name: "b", Key: key.Draw(t, "b")}}
		want := state.Address{Module: state.NewModulePath(steps...), Mode: state.Data, Type: "t", Name: "n", Key: key.Draw(t, "n")}
		var got state.Address
		if err := got.UnmarshalText([]byte(want.String())); err != nil || got != want || !slices.Equal(got.Module.Steps(), steps) {
			t.Fatalf("%s came back as %s, %v", want, got, err)
		}
	})
}
