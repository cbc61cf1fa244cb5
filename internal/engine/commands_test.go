package engine

import (
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
)

func TestCommandLines(t *testing.T) {
	args := arguments.Apply{Operation: arguments.Operation{Targets: []string{"a.b"}, Parallelism: 2}, State: arguments.State{NoLock: true}}
	old := Commands{Engine: &Engine{Name: Terraform, Version: "1.5.7"}, VarFiles: []string{"v"}}
	current := Commands{Engine: &Engine{Name: Terraform, Version: "1.15.5"}, VarFiles: []string{"v"}}
	for want, command := range map[string]Command{
		"plan -var-file=v -json -input=false -detailed-exitcode -parallelism=2 -target=a.b -lock=false -out=p": old.Plan(args.Flags(), "p"),
		"apply -json -input=false -parallelism=2 -lock=false p":                                                old.ApplyPlan(args.Flags(), planfile.Open("p")),
		"apply -var-file=v -json -input=false -parallelism=2 -lock=false p":                                    current.ApplyPlan(args.Flags(), planfile.Open("p")),
		"init -input=false -lock=false -backend-config=b":                                                      old.Init("/a=b", arguments.Init{State: args.State, Backend: arguments.Backend{Config: []string{"/a=b/b"}}}),
	} {
		if got := strings.Join(command.Args, " "); got != want || command.TakesLock() {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAllowsProvider(t *testing.T) {
	for _, c := range []struct {
		constraint, version string
		want                bool
	}{
		{"~> 1", "1.9.0", true},
		{"~> 1", "2.0.0", false},
		{"~> 1.2", "1.9.0", true},
		{"~> 1.2.0", "1.3.0", false},
		{">= 1.0, != 1.5.0", "1.5.0", false},
		{">= 1.0, < 2", "1.5.0", true},
		{">= 1.0.0-alpha", "1.0.0-beta", false},
		{"= 1.0.0-beta", "1.0.0-beta", true},
		{"1.0.0+a", "1.0.0+b", false},
		{"~> 99999999999999999999999", "1.0.0", false},
		{"nonsense", "1.0.0", false},
	} {
		if got := AllowsProvider(c.constraint, c.version); got != c.want {
			t.Errorf("%q allows %s: %v", c.constraint, c.version, got)
		}
	}
}
