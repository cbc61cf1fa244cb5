package sameanswer

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

var helpFlag = regexp.MustCompile(`(?m)^  -([a-z-]+)(.*)$`)

// Each flag in an engine's help must be tfrun's too, and each flag that tfrun
// thinks only some engines have must be known to exactly those.
func TestFlagsMatchTheEnginesHelp(t *testing.T) {
	t.Parallel()
	commands := map[string][]arguments.Flag{
		"plan": new(arguments.Plan).Flags(), "apply": new(arguments.Apply).Flags(), "destroy": new(arguments.Apply).Flags(),
		"init": new(arguments.Init).Flags(), "validate": new(arguments.Validate).Flags(),
		"output": new(arguments.Output).Flags(), "show": new(arguments.Show).Flags(),
	}
	engines := testenv.Installed
	if *everyEngine {
		engines = testenv.EveryMinor
	}
	testenv.Each(t, engines, func(t *testing.T, e testenv.Engine) {
		dir, env := t.TempDir(), testenv.Env(t)
		found := &engine.Engine{Name: e.Name, Version: e.Version}
		for name, flags := range commands {
			stdout, stderr, _ := e.Try(t, dir, env, name, "-help")
			listed := helpFlag.FindAllStringSubmatch(stdout+stderr, -1)
			if len(listed) == 0 && name != "destroy" { // whose help points to apply's
				t.Errorf("no flags found in the help of %s", name)
			}
			for _, match := range listed {
				if !slices.ContainsFunc(flags, func(f arguments.Flag) bool { return f.Name == match[1] && found.HasFlag(f) }) && !strings.Contains(match[2], "EXPERIMENTAL") {
					t.Errorf("%s has -%s, and tfrun does not", name, match[1])
				}
			}
		}
		for _, f := range commands["plan"] {
			if f.Terraform+f.OpenTofu == "" {
				continue
			}
			given := map[string]string{"": "", "false": "=false"}[f.Argument]
			if f.Argument != "" && given == "" {
				given = "=module:all"
			}
			stdout, stderr, _ := e.Try(t, dir, env, "plan", "-no-color", "-"+f.Name+given)
			if known := !strings.Contains(stdout+stderr, "not defined"); known != found.HasFlag(f) {
				t.Errorf("-%s: the engine knows it: %v; tfrun thinks: %v", f.Name, known, found.HasFlag(f))
			}
		}
	})
}
