package arguments

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// Validate holds the options of a validation.
type Validate struct {
	Vars Vars
	View View

	NoTests       bool
	TestDirectory string
	// Query also checks Terraform's query files.
	Query bool
	// EngineFlags reach the engine unchanged.
	EngineFlags EngineFlags
}

// ParseValidate parses and validates the arguments that follow "validate".
func ParseValidate(args []string) (Validate, diags.Diagnostics) {
	var v Validate
	problems := parse(v.Flags(), args, nil)
	return v, append(problems, v.Validate()...)
}

// Flags declares the command's flags.
func (v *Validate) Flags() []Flag {
	steps := []string{"validate"}
	return slices.Concat([]Flag{
		{Name: "no-tests", Terraform: "1.6", OpenTofu: "1.6", Steps: steps, Value: flagvalue.Bool(&v.NoTests), Help: "Do not check the test files."},
		{Name: "test-directory", Argument: "DIR", Terraform: "1.6", OpenTofu: "1.6", Steps: steps, Value: flagvalue.String(&v.TestDirectory), Help: "Where the test files are."},
		{Name: "query", Terraform: "1.14", Steps: steps, Value: flagvalue.Bool(&v.Query), Help: "Check the query files too."},
	}, v.Vars.Flags(), v.View.documentFlags(), v.EngineFlags.Flags())
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (v Validate) Validate() diags.Diagnostics {
	return append(v.Vars.validate(), v.EngineFlags.validate(v.Flags())...)
}

// Output holds the options for reading outputs.
type Output struct {
	Vars Vars
	// State is used for its Path alone.
	State State
	View  View

	// Name picks one output.
	Name string
	// Raw prints a string without quotes. It needs Name.
	Raw bool
	// EngineFlags reach the engine unchanged.
	EngineFlags EngineFlags
}

// ParseOutput parses and validates the arguments that follow "output".
func ParseOutput(args []string) (Output, diags.Diagnostics) {
	var o Output
	problems := parse(o.Flags(), args, &o.Name)
	return o, append(problems, o.Validate()...)
}

// Flags declares the command's flags.
func (o *Output) Flags() []Flag {
	return slices.Concat([]Flag{
		{Name: "raw", Value: flagvalue.Bool(&o.Raw), Help: "Print the named output as bare text."},
	}, o.Vars.Flags(), only(o.State.Flags(), "state"), o.View.documentFlags("show-sensitive"), o.EngineFlags.Flags())
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (o Output) Validate() diags.Diagnostics {
	problems := append(o.Vars.validate(), o.EngineFlags.validate(o.Flags())...)
	if o.Raw && o.View.JSON {
		problems.Add(invalid("Conflicting flags", "Choose one format: -raw or -json."))
	}
	if o.Raw && o.Name == "" {
		problems.Add(invalid("Missing output name", "-raw prints one output: give its name."))
	}
	return problems
}

// Show holds the options for showing a saved plan or a state.
type Show struct {
	Vars Vars
	View View

	// Path is a saved plan or a state file, relative to the run's folder. When it
	// is empty, the backend's state is shown.
	Path string

	// The rest are OpenTofu's, and each stands in place of Path.

	// State shows the backend's state.
	State bool
	// Config shows the configuration, and Module the one module in that folder. Both need View.JSON.
	Config bool
	Module string

	// EngineFlags reach the engine unchanged.
	EngineFlags EngineFlags
}

// ParseShow parses and validates the arguments that follow "show".
func ParseShow(args []string) (Show, diags.Diagnostics) {
	var s Show
	problems := parse(s.Flags(), args, &s.Path)
	return s, append(problems, s.Validate()...)
}

// Flags declares the command's flags.
func (s *Show) Flags() []Flag {
	steps := []string{"show"}
	setPath := flagvalue.Value{Parse: flagvalue.String(&s.Path).Parse}
	return slices.Concat([]Flag{
		{Name: "plan", Argument: "FILE", Value: setPath, Help: "Show this saved plan."},
		{Name: "state", OpenTofu: "1.10", Steps: steps, Value: flagvalue.Bool(&s.State), Help: "Show the backend's state."},
		{Name: "config", OpenTofu: "1.11", Steps: steps, Value: flagvalue.Bool(&s.Config), Help: "Show the configuration, with -json."},
		{Name: "module", Argument: "DIR", OpenTofu: "1.11", Steps: steps, Value: flagvalue.String(&s.Module), Help: "Show one module's configuration, with -json."},
	}, s.Vars.Flags(), s.View.documentFlags("show-sensitive"), s.EngineFlags.Flags())
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (s Show) Validate() diags.Diagnostics {
	return append(s.Vars.validate(), s.EngineFlags.validate(s.Flags())...)
}
