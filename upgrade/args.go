package upgrade

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Args holds the options of an upgrade. With To alone, it is a rehearsal.
type Args struct {
	// To is the target's exact version, such as "1.15.5".
	To string
	// Exclude lists folders of the tree in which nothing is run or edited.
	Exclude []string

	// Write keeps the edits, for the roots that did not fail.
	Write bool
	// Apply implies Write. It then plans those roots in place and, once approved,
	// saves a copy of each state and applies those exact plans.
	Apply       bool
	AutoApprove bool
	// BackupDir takes the copies of the states. Empty means beside each root's
	// journals, where its configuration cannot read them.
	BackupDir string

	// Jobs is how many roots are planned at once. Zero means four.
	Jobs int
	// Fresh ignores what an unfinished run found.
	Fresh bool
	Noise plans.Noise

	// Vars go to the roots that declare them. A file's path is relative to each
	// root, and the file is read in those that have it. In a path, {workspace}
	// stands for the name of each workspace.
	Vars arguments.Vars
	// BackendConfig goes to each root that has a backend block, over the settings
	// that the root was last initialised with.
	BackendConfig arguments.BackendConfig
}

// Flags declares the command's flags.
func (a *Args) Flags() []arguments.Flag {
	return slices.Concat([]arguments.Flag{
		{Name: "to", Argument: "VERSION", Value: flagvalue.String(&a.To), Help: "The exact version to move to. Required."},
		{Name: "exclude", Argument: "DIR", Value: flagvalue.List(&a.Exclude), Help: "Leave a folder untouched, relative to ROOT. Repeatable."},
		{Name: "write", Value: flagvalue.Bool(&a.Write), Help: "Keep the edits, for the roots that did not fail."},
		{Name: "apply", Value: flagvalue.Bool(&a.Apply), Help: "Write, then ask, save a copy of each state, and apply the plans."},
		{Name: "auto-approve", Value: flagvalue.Bool(&a.AutoApprove), Help: "With -apply, do not ask."},
		{Name: "backup-dir", Argument: "DIR", Value: flagvalue.String(&a.BackupDir), Help: "Put the copies of the states here, and not beside each root's journals."},
		{Name: "jobs", Argument: "N", Value: flagvalue.Positive(&a.Jobs), Help: "Plan this many roots at once. The default is 4."},
		{Name: "fresh", Value: flagvalue.Bool(&a.Fresh), Help: "Plan every root again, even those that an unfinished run got through."},
		{Name: "backend-config", Argument: "FILE|NAME=VALUE", Value: flagvalue.List((*[]string)(&a.BackendConfig)), Help: "Complete each root's backend block. Repeatable."},
	}, (*arguments.Noise)(&a.Noise).Flags(), a.Vars.Flags())
}

var exactVersion = regexp.MustCompile(`^v?\d{1,6}\.\d{1,6}\.\d{1,6}(-[0-9A-Za-z]+(\.[0-9A-Za-z]+)*)?$`)

// Validate reports every mistake that can be seen without the tree or the engine.
func (a Args) Validate() (problems diags.Diagnostics) {
	refuse := func(summary, detail string) { problems.Fail(&diags.InvalidArgumentsError{}, summary, detail) }
	if a.To == "" {
		refuse("No version to move to", "Give one, such as -to=1.15.5.")
	} else if !exactVersion.MatchString(a.To) {
		refuse("Invalid value for -to", fmt.Sprintf("%q is not an exact version, such as 1.15.5. Choose OpenTofu with -engine=tofu before the command.", a.To))
	}
	if a.Jobs < 0 {
		refuse("Invalid value for -jobs", "It must be above zero.")
	}
	if !a.Apply && (a.AutoApprove || a.BackupDir != "") {
		refuse("Nothing is being applied", "-auto-approve and -backup-dir go with -apply.")
	}
	if slices.Contains(a.Exclude, "") {
		refuse("Invalid value for -exclude", "It is empty. Name a folder.")
	}
	return append(problems, arguments.Noise(a.Noise).Validate()...)
}
