package arguments

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// View says how a run is shown. A command acts on ShowSensitive and
// Deprecation; the rest is for whoever builds the view.
type View struct {
	JSON bool
	// JSONInto is a file that gets the JSON stream beside the human view.
	JSONInto string
	// MarkdownInto gets a comment for a pull request, and HTMLInto a report in one page.
	MarkdownInto, HTMLInto string
	// Plugins are programs that get the events too.
	Plugins         []string
	NoColor         bool
	CompactWarnings bool
	// Digest shows a plan's digest in place of the engine's diff.
	Digest bool
	// ShowNoise lists the drift that is otherwise folded into a count.
	ShowNoise bool
	// NoInput forbids prompts.
	NoInput bool

	// The rest are OpenTofu's.

	Concise           bool
	SeparateWarnings  bool
	ConsolidateErrors bool
	// ShowSensitive unmasks the diff and the outputs. Values given as secrets stay masked.
	ShowSensitive bool
	Deprecation   string
}

// Flags declares the group's flags.
func (v *View) Flags() []Flag {
	return []Flag{
		{Name: "json", Value: flagvalue.Bool(&v.JSON), Help: "Print JSON for a program to read. Never prompts."},
		{Name: "json-into", Argument: "FILE", Value: flagvalue.String(&v.JSONInto), Help: "Also write to a file what -json would print."},
		{Name: "markdown-into", Argument: "FILE", Value: flagvalue.String(&v.MarkdownInto), Help: "Also write a comment for a pull request to a file."},
		{Name: "html-into", Argument: "FILE", Value: flagvalue.String(&v.HTMLInto), Help: "Also write a report in HTML to a file."},
		{Name: "view", Argument: "PATH", Value: flagvalue.List(&v.Plugins), Help: "Also send the events to a view plugin. Repeatable."},
		{Name: "no-color", Value: flagvalue.Bool(&v.NoColor), Help: "Print without colour."},
		{Name: "compact-warnings", Value: flagvalue.Bool(&v.CompactWarnings), Help: "Give each warning one line."},
		{Name: "digest", Value: flagvalue.Bool(&v.Digest), Help: "Print the plan's digest in place of its diff."},
		{Name: "show-noise", Value: flagvalue.Bool(&v.ShowNoise), Help: "List the drift that is folded as noise."},
		{Name: "input", Argument: "false", Value: flagvalue.Not(&v.NoInput), Help: "Fail rather than prompt."},
		{Name: "concise", OpenTofu: "1.7", Value: flagvalue.Bool(&v.Concise), Help: "Leave out progress lines."},
		{Name: "consolidate-warnings", Argument: "false", OpenTofu: "1.9", Value: flagvalue.Not(&v.SeparateWarnings), Help: "Print every warning, even those that share a summary."},
		{Name: "consolidate-errors", OpenTofu: "1.9", Value: flagvalue.Bool(&v.ConsolidateErrors), Help: "Print errors that share a summary once."},
		{Name: "show-sensitive", OpenTofu: "1.9", Steps: []string{"show", "output"}, Value: flagvalue.Bool(&v.ShowSensitive), Help: "Unmask sensitive attributes and outputs."},
		{Name: "deprecation", Argument: "module:all|local|none", OpenTofu: "1.10", Steps: []string{"plan", "apply"}, Value: flagvalue.String(&v.Deprecation), Help: "Choose the modules whose deprecation warnings are shown."},
	}
}

// documentFlags are those that the engines take on every subcommand, and the named ones.
func (v *View) documentFlags(more ...string) []Flag {
	return only(v.Flags(), append(more, "json", "json-into", "no-color", "compact-warnings", "concise", "consolidate-warnings", "consolidate-errors", "deprecation")...)
}

// ParseView picks the view's flags out of any command line and passes over the
// others, so that a view can exist before those are judged.
func ParseView(args []string) (View, diags.Diagnostics) {
	var v View
	own := v.Flags()
	// The other flags are declared so that their values are not taken for flags.
	all := slices.Concat(own, new(Plan).Flags(), new(Apply).Flags(), new(Init).Flags())
	_, problems := parseReporting(all, args, func(name string) bool {
		return slices.ContainsFunc(own, func(f Flag) bool { return f.Name == name })
	})
	return v, problems
}
