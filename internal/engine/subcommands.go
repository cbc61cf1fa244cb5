package engine

import (
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
)

// The steps of the commands other than init, plan and apply.
const (
	// Edit changes a state without a plan, and prints text.
	Edit Step = "edit"
	Test Step = "test"
	// Other is any further subcommand.
	Other Step = "other"
)

// Changes reports whether the step may change objects or a state.
func (s Step) Changes() bool { return s == Apply || s == Edit || s == Test }

// WritesState reports whether the command line may write a state, or works on the workspaces or the lock.
func WritesState(args []string) bool {
	if len(args) > 1 && args[0] == "state" {
		return !slices.Contains([]string{"list", "show", "pull", "identities"}, args[1])
	}
	return slices.Contains([]string{"init", "import", "refresh", "taint", "untaint", "force-unlock", "workspace", "env"}, args[0])
}

// Needs is how much of init a subcommand needs.
type Needs int

// The needs.
const (
	NeedsNothing Needs = iota
	NeedsBackend
	// NeedsInstalls is the modules and providers, without the backend.
	NeedsInstalls
	NeedsEverything
)

type subcommand struct {
	needs Needs
	// variables is what makes an engine take -var-file here.
	variables Feature
}

// subcommands has those that need anything, by the words that name them.
var subcommands = map[string]subcommand{
	"console":                {NeedsEverything, Supported},
	"force-unlock":           {NeedsBackend, VariablesInUnlock},
	"graph":                  {NeedsEverything, EarlyVariables},
	"import":                 {NeedsEverything, Supported},
	"output":                 {NeedsBackend, VariablesInOutput},
	"plan":                   {NeedsEverything, Supported},
	"providers":              {NeedsEverything, EarlyVariables},
	"providers lock":         {NeedsNothing, EarlyVariables},
	"providers mirror":       {NeedsNothing, EarlyVariables},
	"providers schema":       {NeedsEverything, EarlyVariables},
	"get":                    {NeedsNothing, EarlyVariables},
	"query":                  {NeedsEverything, Supported},
	"refresh":                {NeedsEverything, Supported},
	"show":                   {NeedsEverything, EarlyVariables},
	"state identities":       {NeedsEverything, VariablesInOutput},
	"state list":             {NeedsBackend, VariablesInOutput},
	"state mv":               {NeedsBackend, EarlyVariables},
	"state pull":             {NeedsBackend, EarlyVariables},
	"state push":             {NeedsBackend, EarlyVariables},
	"state replace-provider": {NeedsBackend, EarlyVariables},
	"state rm":               {NeedsBackend, EarlyVariables},
	"state show":             {NeedsEverything, VariablesInOutput},
	"taint":                  {NeedsEverything, EarlyVariables},
	"test":                   {NeedsInstalls, Supported},
	"untaint":                {NeedsBackend, VariablesInOutput},
	"validate":               {NeedsInstalls, EarlyVariables},
	"workspace delete":       {NeedsBackend, VariablesInOutput},
	"workspace list":         {NeedsBackend, VariablesInOutput},
	"workspace new":          {NeedsBackend, VariablesInOutput},
	"workspace select":       {NeedsBackend, VariablesInOutput},
}

// findSubcommand returns how many of the arguments name a subcommand of the table, or 0.
func findSubcommand(args []string) (found subcommand, length int) {
	for length := min(len(args), 2); length > 0; length-- {
		if found, ok := subcommands[strings.Join(args[:length], " ")]; ok {
			return found, length
		}
	}
	return subcommand{}, 0
}

// NeedsOf tells how much of init the engine's command line needs.
func NeedsOf(args []string) Needs {
	found, _ := findSubcommand(args)
	if slices.ContainsFunc(args, asksForHelp) {
		return NeedsNothing
	}
	return found.needs
}

// VariablesOf tells what makes an engine read variable files for the command line.
func VariablesOf(args []string) Feature {
	found, length := findSubcommand(args)
	if length == 0 {
		return EarlyVariables
	}
	return found.variables
}

// TestDirectoryOf returns the command line's -test-directory, or "".
func TestDirectoryOf(args []string) string {
	var options arguments.Test
	_, _ = arguments.Parse(options.Flags(), args) // the engine judges the rest
	return options.Directory
}

func asksForHelp(arg string) bool { return slices.Contains([]string{"-h", "-help", "--help"}, arg) }

// TakesForItself reports whether the engine acts on the argument wherever it stands, even after "--".
func TakesForItself(arg string) bool {
	return slices.Contains([]string{"-v", "-version", "--version", "-no-color", "-compact-warnings"}, arg)
}

// line joins the parts as [words] does, and adds the run's variables where the table says that the subcommand takes them.
func (c Commands) line(parts ...any) []string {
	args := words(parts...)
	found, length := findSubcommand(args)
	if length == 0 {
		return args
	}
	return slices.Concat(args[:length], c.variables(found.variables), args[length:])
}

// Any is the command line as it is, with the run's variables where the subcommand takes them.
func (c Commands) Any(args ...string) Command { return Command{Step: Other, Args: c.line(args)} }

// EditKind is one of the subcommands of the [Edit] step. Its text is the words that name it.
type EditKind string

// The kinds.
const (
	StateMove       EditKind = "state mv"
	StateRemove     EditKind = "state rm"
	StatePush       EditKind = "state push"
	ReplaceProvider EditKind = "state replace-provider"
	Import          EditKind = "import"
	Taint           EditKind = "taint"
	Untaint         EditKind = "untaint"
	ForceUnlock     EditKind = "force-unlock"
	WorkspaceNew    EditKind = "workspace new"
	WorkspaceDelete EditKind = "workspace delete"
)

// Edit asks no question. Force is the engine's -force.
func (c Commands) Edit(kind EditKind, options arguments.Edit, force bool, operands []string) Command {
	flags := given(options.Flags(), string(Edit))
	switch {
	case kind == ForceUnlock:
		flags = []string{"-force"} // it takes no lock
	case kind == Import:
		flags = append(flags, "-input=false")
	case kind == ReplaceProvider:
		flags = append(flags, "-auto-approve")
	case force:
		flags = append(flags, "-force")
	}
	return Command{Step: Edit, Args: c.line(strings.Fields(string(kind)), flags, "--", operands)}
}

// Test runs the test files.
func (c Commands) Test(options arguments.Test) Command {
	return Command{Step: Test, Args: c.line("test", "-json", given(options.Flags(), string(Test)))}
}

// QueryArgs lists the objects that the query files ask for.
func QueryArgs(generateConfigOut string) []string {
	return words("query", "-json", optional("-generate-config-out=", generateConfigOut))
}

// SchemasArgs prints the providers' schemas as JSON.
func SchemasArgs() []string { return []string{"providers", "schema", "-json"} }

// ShowStateArgs prints the state as JSON.
func ShowStateArgs() []string { return []string{"show", "-json"} }

// GetArgs installs the modules.
func GetArgs() []string { return []string{"get"} }

// LockProvidersArgs writes the lock file.
func LockProvidersArgs(platforms []string, folderMirror, networkMirror string, providers []string) []string {
	return words("providers", "lock", each("-platform=", platforms), optional("-fs-mirror=", folderMirror), optional("-net-mirror=", networkMirror), "--", providers)
}

// GraphArgs prints the graph as DOT.
func GraphArgs(kind, planFile string, drawCycles bool) []string {
	args := words("graph", optional("-type=", kind), optional("-plan=", planFile))
	if drawCycles {
		args = append(args, "-draw-cycles")
	}
	return args
}

// FormatArgs prints the files that are not formatted, and with write formats them.
func FormatArgs(write, recursive bool, paths []string) []string {
	args := []string{"fmt", "-list=true"}
	if !write {
		args = append(args, "-write=false")
	}
	if recursive {
		args = append(args, "-recursive")
	}
	return words(args, "--", paths)
}

// FormatInputArgs formats the standard input.
func FormatInputArgs() []string { return []string{"fmt", "-"} }

func optional(flag, value string) []string {
	if value == "" {
		return nil
	}
	return []string{flag + value}
}
