package upgrade

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/hashicorp/go-version"
)

var target = version.Must(version.NewVersion("1.15.5"))

func TestAdmit(t *testing.T) {
	for _, c := range [][3]string{
		// The constraint, its edit, and its edit when it must go on allowing what it did.
		{">= 1.3", ">= 1.3", ">= 1.3"},
		{"~> 1.3", "~> 1.3", "~> 1.3"},
		{"nonsense", "nonsense", "nonsense"},
		{"~> 1.3.0", "~> 1.15.0", ">= 1.3.0, < 1.16.0"},
		{"~>1.3.9", "~>1.15.5", ">=1.3.9,<1.16.0"},
		{"~> 0.14", "~> 1.15", ">= 0.14, < 2.0"},
		{"1.3.9", "1.15.5", ">= 1.3.9, <= 1.15.5"},
		{"= v1.3.9", "= v1.15.5", ">= v1.3.9, <= v1.15.5"},
		{">= 1.3.0,  < 1.4.0", ">= 1.3.0,  < 1.16.0", ">= 1.3.0,  < 1.16.0"},
		{">= 1.0, < 1.6", ">= 1.0, < 1.16", ">= 1.0, < 1.16"},
		{"<= 1.5.7, != 1.4.0", "<= 1.15.5, != 1.4.0", "<= 1.15.5, != 1.4.0"},
		{"!= 1.15.5, > 1", "> 1", "> 1"},
		{">= 1.16.0", ">= 1.15.0", ">= 1.15.0"},
		{"~> 1.17.0", "~> 1.15.0", ">= 1.15.0, < 1.18.0"},
	} {
		if got := [3]string{c[0], admit(c[0], target, false), admit(c[0], target, true)}; got != c {
			t.Errorf("got %q, want %q", got, c)
		}
	}
}

func TestAdmitAllowsTheTargetAndWideningLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 1))
	some := func(digits int) string { return formatVersion(digits, random.IntN(3), random.IntN(4), random.IntN(3)) }
	for range 3000 {
		var clauses []string
		for range 1 + random.IntN(3) {
			operators := []string{"", "=", "!=", ">", ">=", "<", "<=", "~>"}
			clauses = append(clauses, operators[random.IntN(len(operators))]+strings.Repeat(" ", random.IntN(2))+some(1+random.IntN(3)))
		}
		text, to := strings.Join(clauses, ", "), version.Must(version.NewVersion(some(3)))
		old := version.MustConstraints(version.NewConstraint(text))
		for _, widen := range []bool{false, true} {
			edited := admit(text, to, widen)
			now, err := version.NewConstraint(edited)
			if err != nil || !now.Check(to) || old.Check(to) && edited != text {
				t.Fatalf("%q became %q for %s: %v", text, edited, to, err)
			}
			for i := range 36 {
				if v := version.Must(version.NewVersion(formatVersion(3, i/12, i/3%4, i%3))); widen && old.Check(v) && !now.Check(v) {
					t.Fatalf("%q became %q for %s, which refuses %s", text, edited, to, v)
				}
			}
		}
	}
}

func TestEditConstraintsChangesNoOtherByte(t *testing.T) {
	for _, c := range []struct{ name, template, old, now string }{
		{"a.tf", "\ufeff# é \"1.3.9\"\r\nterraform {\r\n\trequired_version   =/* pin */%s// 1.3.9\r\n}", `"1.3.9"`, `"1.15.5"`},
		{"a.tf", "terraform { required_version = \">= 1\" }\nterraform { required_version = %s }\nlocals { required_version = \"1.3.9\" }\n", `"< 1.4"`, `"< 1.16"`},
		{"a.tf", "terraform {\n  required_version = %s\n}\n", "<<-V\n    ~> 1.3.0\n  V", `"~> 1.15.0\n"`},
		{"a.tf", "terraform {\r\n  required_version = %s\r\n}\r\n", "<<V\r\n1.3.9\r\nV", `"1.15.5\r\n"`},
		{"a.tf.json", `{"//": "é", "terraform": [{"required_version":  %s}]}`, `"~\u003e 1.3.0"`, `"~> 1.15.0"`},
	} {
		got, edits := editConstraints(fmt.Appendf(nil, c.template, c.old), c.name, target, false)
		if want := fmt.Sprintf(c.template, c.now); string(got) != want || len(edits) != 1 {
			t.Errorf("got %q with %v, want %q", got, edits, want)
		}
	}
}
