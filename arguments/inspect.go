package arguments

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/flagvalue"
)

// Validate holds the options of a validation.
type Validate struct {
	Vars Vars
	View View

	NoTests       bool
	TestDirectory string
	// Query also checks Terraform's query files.
	Query bool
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
	}, v.Vars.Flags(), only(v.View.Flags(), "json", "no-color", "compact-warnings", "consolidate-warnings", "consolidate-errors"))
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (v Validate) Validate() diags.Diagnostics { return v.Vars.validate() }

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
	}, o.Vars.Flags(), only(o.State.Flags(), "state"), only(o.View.Flags(), "json", "no-color", "show-sensitive"))
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (o Output) Validate() diags.Diagnostics {
	problems := o.Vars.validate()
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
}

// ParseShow parses and validates the arguments that follow "show".
func ParseShow(args []string) (Show, diags.Diagnostics) {
	var s Show
	problems := parse(s.Flags(), args, &s.Path)
	return s, append(problems, s.Validate()...)
}

// Flags declares the command's flags.
func (s *Show) Flags() []Flag {
	return slices.Concat(s.Vars.Flags(), only(s.View.Flags(), "json", "no-color", "show-sensitive"))
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (s Show) Validate() diags.Diagnostics { return s.Vars.validate() }
