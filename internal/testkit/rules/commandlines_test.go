package rules

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mattn/go-shellwords"
	"github.com/mitchellh/cli"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/clicmd"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/moves"
)

func problemsOf[Args any](parse func([]string) (Args, diags.Diagnostics)) func([]string) diags.Diagnostics {
	return func(args []string) diags.Diagnostics {
		_, problems := parse(args)
		return problems
	}
}

// parsers has the commands whose parsing is exported. Of the others, only the flags' names are checked.
var parsers = map[string]func([]string) diags.Diagnostics{
	"plan":    problemsOf(arguments.ParsePlan),
	"apply":   problemsOf(arguments.ParseApply),
	"destroy": problemsOf(arguments.ParseApplyDestroy),
	"init":    problemsOf(arguments.ParseInit),
	"moves":   problemsOf(moves.ParseArgs),
	"split":   problemsOf(moves.ParseSplitArgs),
	"all plan": problemsOf(func(args []string) ([]string, diags.Diagnostics) {
		return arguments.Parse(new(all.PlanArgs).Flags(), args)
	}),
	"all apply": problemsOf(func(args []string) ([]string, diags.Diagnostics) {
		return arguments.Parse(new(all.ApplyArgs).Flags(), args)
	}),
}

func TestCommandLinesAreAccepted(t *testing.T) {
	commandLine := regexp.MustCompile(`(?m)(?:^|^\$ |run: )(?:\w+=\S+ )*(?:tfrun|go run \./cmd/tfrun) (.*?)(?:\s+#.*)?$`)
	checked := 0
	for _, page := range pages(t) {
		for _, block := range blocks(t, page, "sh", "console", "yaml") {
			for _, line := range commandLine.FindAllStringSubmatch(block, -1) {
				checked++
				if mistake := mistakeIn(line[1]); mistake != "" {
					t.Errorf("%s: tfrun %s: %s", page, line[1], mistake)
				}
			}
		}
	}
	if checked == 0 {
		t.Fatal("no command lines found")
	}
}

// mistakeIn says why the CLI would refuse these arguments, or is empty.
func mistakeIn(line string) string {
	args, err := shellwords.Parse(line) // up to a pipe or a redirection
	if err != nil {
		return err.Error()
	}
	global := regexp.MustCompile(`^-((chdir|engine|variant)=|require-workspace$)`)
	for len(args) > 1 && global.MatchString(args[0]) {
		args = args[1:]
	}
	name, args := args[0], args[1:]
	if name == "all" && len(args) > 0 {
		name, args = "all "+args[0], args[1:]
	}
	factory := clicmd.Commands(clicmd.Config{})[name]
	if factory == nil {
		if slices.Contains([]string{"import", "providers", "state"}, name) { // the engine's own
			return ""
		}
		return "no such command"
	}
	if parse := parsers[name]; parse != nil {
		if err := parse(args).Err(); err != nil {
			return err.Error()
		}
	}
	found, _ := factory()
	flags := found.(cli.CommandAutocomplete).AutocompleteFlags()
	for _, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		if _, known := flags[flag]; strings.HasPrefix(arg, "-") && !known {
			return "no flag " + flag
		}
	}
	return ""
}

// No engine that is tested has a flag that tfrun lacks, so the manual shows EngineFlags only in its prose.
func TestEngineFlagsInProseAreAccepted(t *testing.T) {
	literal, text := regexp.MustCompile(`EngineFlags\{.*?\}`), regexp.MustCompile(`"(.*?)"`)
	for _, page := range pages(t) {
		for _, flag := range text.FindAllStringSubmatch(strings.Join(literal.FindAllString(prose(t, page), -1), ""), -1) {
			if err := (arguments.Plan{EngineFlags: flag[1:]}).Validate().Err(); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
