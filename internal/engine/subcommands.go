package engine

import (
	"regexp"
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

// Use is what a subcommand does with the locked providers.
type Use int

// The uses.
const (
	// CallsProviders and ReadsSchemas need only the types that the configuration and the state name.
	CallsProviders Use = iota
	ReadsSchemas
	NeedsEveryType
	// ChecksPackages hashes them against the lock file, and starts none.
	ChecksPackages
	IgnoresProviders
)

type subcommand struct {
	needs Needs
	// variables is what makes an engine take -var-file here.
	variables Feature
	use       Use
}

// subcommands has those that need anything, by the words that name them.
var subcommands = map[string]subcommand{
	"console":                {NeedsEverything, Supported, ReadsSchemas},
	"force-unlock":           {NeedsBackend, VariablesInUnlock, ChecksPackages},
	"graph":                  {NeedsEverything, EarlyVariables, ReadsSchemas},
	"import":                 {NeedsEverything, Supported, CallsProviders},
	"output":                 {NeedsBackend, VariablesInOutput, ChecksPackages},
	"plan":                   {NeedsEverything, Supported, CallsProviders},
	"providers":              {NeedsEverything, EarlyVariables, ChecksPackages},
	"providers lock":         {NeedsNothing, EarlyVariables, IgnoresProviders},
	"providers mirror":       {NeedsNothing, EarlyVariables, IgnoresProviders},
	"providers schema":       {NeedsEverything, EarlyVariables, NeedsEveryType},
	"get":                    {NeedsNothing, EarlyVariables, IgnoresProviders},
	"query":                  {NeedsEverything, Supported, CallsProviders},
	"refresh":                {NeedsEverything, Supported, CallsProviders},
	"show":                   {NeedsEverything, EarlyVariables, ReadsSchemas},
	"state identities":       {NeedsEverything, VariablesInOutput, ReadsSchemas},
	"state list":             {NeedsBackend, VariablesInOutput, ChecksPackages},
	"state mv":               {NeedsBackend, EarlyVariables, ChecksPackages},
	"state pull":             {NeedsBackend, EarlyVariables, ChecksPackages},
	"state push":             {NeedsBackend, EarlyVariables, ChecksPackages},
	"state replace-provider": {NeedsBackend, EarlyVariables, ChecksPackages},
	"state rm":               {NeedsBackend, EarlyVariables, ChecksPackages},
	"state show":             {NeedsEverything, VariablesInOutput, ReadsSchemas},
	"taint":                  {NeedsEverything, EarlyVariables, ChecksPackages},
	"test":                   {NeedsInstalls, Supported, CallsProviders},
	"untaint":                {NeedsBackend, VariablesInOutput, ChecksPackages},
	"validate":               {NeedsInstalls, EarlyVariables, CallsProviders},
	"workspace delete":       {NeedsBackend, VariablesInOutput, ChecksPackages},
	"workspace list":         {NeedsBackend, VariablesInOutput, ChecksPackages},
	"workspace new":          {NeedsBackend, VariablesInOutput, ChecksPackages},
	"workspace select":       {NeedsBackend, VariablesInOutput, ChecksPackages},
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

// SplitSubcommand takes a command line apart into the words that name its subcommand, and the rest.
func SplitSubcommand(args []string) (name, rest []string) {
	_, length := findSubcommand(args)
	length = min(max(length, 1), len(args))
	return args[:length], args[length:]
}

// readsElsewhere fits the flags that give a command another state or configuration than the folder's.
var readsElsewhere = regexp.MustCompile(`^--?(state|plan|config|module)(=|$)`)

// UseOf tells what the engine does with the locked providers in the command.
func (e *Engine) UseOf(c Command) Use {
	found, length := findSubcommand(c.Args)
	switch {
	case c.Step == Init || c.Step == Validate || c.Step == Plan || c.Step == Apply:
		return CallsProviders
	case length == 0 || slices.ContainsFunc(c.Args, asksForHelp):
		return IgnoresProviders
	case c.Step == State || found.use == ChecksPackages:
		if e.Has(UnchartedFlags) { // it may have come to start them
			return NeedsEveryType
		}
		return ChecksPackages
	case found.use == IgnoresProviders || c.Plan != nil:
		return found.use
	}
	isOperand := func(arg string) bool { return !strings.HasPrefix(arg, "-") }
	if slices.ContainsFunc(c.Args, readsElsewhere.MatchString) || c.Args[0] == string(Show) && slices.ContainsFunc(c.Args[1:], isOperand) {
		return NeedsEveryType
	}
	return found.use
}

// QueryFiles fits the names of the files that only `query` and `validate -query` read.
const QueryFiles = "*.tfquery.*"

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
