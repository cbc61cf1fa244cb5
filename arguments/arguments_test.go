package arguments_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
)

func ExampleParseApply() {
	args, problems := arguments.ParseApply([]string{"-auto-approve", "-lock-timeout=30s", "-var", "size=3", "-paralelism=4"})
	fmt.Println(args.AutoApprove, args.State.LockTimeout, args.Vars)
	fmt.Println(problems.Err())
	// Output:
	// true 30s [-var=size=...]
	// Unknown flag -paralelism: Did you mean -parallelism?
}

func TestRefusals(t *testing.T) {
	parsers := map[string]func([]string) diags.Diagnostics{
		"plan":    func(args []string) diags.Diagnostics { _, ds := arguments.ParsePlan(args); return ds },
		"apply":   func(args []string) diags.Diagnostics { _, ds := arguments.ParseApply(args); return ds },
		"destroy": func(args []string) diags.Diagnostics { _, ds := arguments.ParseApplyDestroy(args); return ds },
	}
	for line, want := range map[string]string{
		"plan -destroy -refresh-only":       "one goal",
		"plan -refresh-only -refresh=false": "nothing to do",
		"plan -target=a.b -exclude=c.d":     "not both",
		"plan -target=a.b[x]":               "shell removes the quotes",
		"plan -replace=data.a.b":            "managed resource",
		"plan -replace=module.m":            "managed resource",
		"plan -invoke=a.b":                  "address of an action",
		"plan -parallelism=0":               "above zero",
		"plan -lock-timeout=5":              "with its unit",
		"plan -lock=perhaps":                "true or false",
		"plan -out":                         "Missing value for -out",
		"plan somewhere":                    "-chdir",
		"plan -chdir=x":                     "before the subcommand",
		"plan -run-id=../x":                 "Invalid run id",
		"plan -reconfigure -migrate-state":  "choose one",
		"plan -var hunter2":                 "NAME=VALUE",
		"plan -vra pw=hunter2":              "Did you mean -var?",
		"plan -vra=pw=hunter2":              "Did you mean -var?",
		"apply -json":                       "-auto-approve",
		"apply a b":                         "at most one",
		"apply -refresh-only p":             "with a saved plan",
		"destroy -replace=a.b":              "-destroy never does",
		"destroy -destroy":                  "needs no -destroy",
		"destroy p":                         "Cannot destroy with a saved plan",
	} {
		words := strings.Fields(line)
		problems := parsers[words[0]](words[1:])
		if err := problems.Err(); len(problems) != 1 || diags.KindOf(err) != diags.KindInvalidArguments ||
			!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: want one error with %q, got %v", line, want, err)
		}
	}
}

func TestParseView(t *testing.T) {
	view, problems := arguments.ParseView([]string{"-bogus", "--json", "-var", "-no-color", "-parallelism=x", "-input=false"})
	if diff := cmp.Diff(arguments.View{JSON: true, NoInput: true}, view); diff != "" || len(problems) > 0 {
		t.Error(diff, problems)
	}
	if _, problems := arguments.ParseView([]string{"-json=perhaps"}); !problems.HasErrors() {
		t.Error("a bad value of its own was passed over")
	}
}

func TestFlagsRoundTrip(t *testing.T) {
	options := rapid.Custom(func(t *rapid.T) arguments.Plan {
		return arguments.Plan{
			Operation: arguments.Operation{
				Destroy: rapid.Bool().Draw(t, ""), NoRefresh: rapid.Bool().Draw(t, ""), Parallelism: rapid.IntRange(0, 99).Draw(t, ""),
				Targets: append([]string{"a.b"}, rapid.SliceOf(rapid.String()).Draw(t, "")...),
			},
			State: arguments.State{NoLock: rapid.Bool().Draw(t, ""), LockTimeout: time.Duration(rapid.Int64Min(0).Draw(t, "")), Path: rapid.String().Draw(t, "")},
			View:  arguments.View{NoInput: rapid.Bool().Draw(t, ""), SeparateWarnings: rapid.Bool().Draw(t, "")},
			Out:   rapid.String().Draw(t, ""),
		}
	})
	for seed := range 300 {
		want := options.Example(seed)
		var args []string
		for _, f := range want.Flags() {
			args = append(args, f.Given()...)
		}
		if got, _ := arguments.ParsePlan(args); !cmp.Equal(want, got) {
			t.Fatalf("seed %d: %q\n%s", seed, args, cmp.Diff(want, got))
		}
	}
}
