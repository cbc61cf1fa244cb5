package arguments

import (
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// Apply holds the options of an apply or a destroy.
type Apply struct {
	Operation Operation
	Vars      Vars
	State     State
	Backend   Backend
	Noise     Noise
	View      View

	// AutoApprove applies whatever is planned.
	AutoApprove bool
	// SuppressForgetErrors lets a destroy succeed that leaves objects with `destroy = false` behind. It is OpenTofu's.
	SuppressForgetErrors bool
	// PlanFile is a saved plan to apply, relative to the run's folder.
	PlanFile string
	// BundleDigest, if set, refuses any PlanFile but the bundle that has this digest.
	BundleDigest string
	// BundleTop is the folder within which a bundle may add the files that a checkout lacks. Empty means Host.Top, or else the run's folder.
	BundleTop string
	// RunID names the run. Running an id that the folder already has attaches to
	// that run and returns its result, so a retry never applies twice. When it is
	// empty the run gets a new id.
	RunID string
	// EngineFlags reach the engine unchanged.
	EngineFlags EngineFlags
}

// ParseApply parses and validates the arguments that follow "apply".
func ParseApply(args []string) (Apply, diags.Diagnostics) {
	var a Apply
	problems := parse(a.Flags(), args, &a.PlanFile)
	return a, slices.Concat(problems, a.Validate(), a.validatePrompt())
}

// ParseApplyDestroy parses and validates the arguments that follow "destroy",
// and sets Operation.Destroy.
func ParseApplyDestroy(args []string) (Apply, diags.Diagnostics) {
	var a Apply
	problems := parse(a.Flags(), args, &a.PlanFile)
	if a.Operation.Destroy {
		problems.Add(invalid("Conflicting flags", "The destroy command needs no -destroy flag."))
	}
	a.Operation.Destroy = true
	return a, slices.Concat(problems, a.Validate(), a.validatePrompt())
}

// Flags declares the command's flags.
func (a *Apply) Flags() []Flag {
	return slices.Concat([]Flag{
		{Name: "auto-approve", Value: flagvalue.Bool(&a.AutoApprove), Help: "Apply without asking."},
		{Name: "suppress-forget-errors", OpenTofu: "1.12", Steps: []string{"apply"}, Value: flagvalue.Bool(&a.SuppressForgetErrors), Help: "Let a destroy succeed that leaves objects with destroy = false behind."},
		{Name: "bundle-digest", Argument: "DIGEST", Value: flagvalue.String(&a.BundleDigest), Help: "Apply only the bundle that has this digest."},
		{Name: "bundle-top", Argument: "DIR", Value: flagvalue.String(&a.BundleTop), Help: "Let a bundle add the files that a checkout lacks, anywhere within this folder."},
		runIDFlag(&a.RunID),
	}, a.Operation.Flags(), a.Vars.Flags(), a.State.Flags(), a.Backend.Flags(), a.Noise.Flags(), a.View.Flags(), a.EngineFlags.Flags())
}

// Validate reports every mistake that can be seen without the configuration or the engine.
func (a Apply) Validate() diags.Diagnostics {
	problems := slices.Concat(a.Operation.validate(), a.Vars.validate(), a.State.validate(), a.Backend.validate(), a.Noise.Validate(), validateRunID(a.RunID))
	problems.Add(a.EngineFlags.validate(append(a.Flags(), new(Plan).Flags()...))...)
	if a.PlanFile == "" && a.BundleDigest+a.BundleTop != "" {
		problems.Add(invalid("No bundle to apply", "-bundle-digest and -bundle-top need the file that `plan -bundle=FILE` saved."))
	}
	if a.PlanFile == "" {
		return problems
	}
	// The engine would ignore these and apply the whole plan.
	for _, f := range a.Operation.Flags() {
		switch {
		case f.Given() == nil || f.Name == "parallelism" || f.Name == "refresh":
		case f.Name == "destroy":
			problems.Add(invalid("Cannot destroy with a saved plan",
				"A saved plan does what it was made to do, which need not be to destroy. Make one with `plan -destroy -out=FILE` and apply it without -destroy. To work in another folder, put -chdir=DIR before the subcommand."))
		default:
			problems.Add(invalid("Cannot use -"+f.Name+" with a saved plan",
				"A saved plan is applied whole, as it was made. Give %s to `plan -out=FILE`, and apply that.", strings.Join(f.Given(), " ")))
		}
	}
	if b := a.Backend; b.Reconfigure || b.MigrateState || b.ForceCopy {
		problems.Add(invalid("Cannot choose a backend with a saved plan", "A saved plan is applied to the state that it was made for. Of the backend flags it takes only -backend-config, for new credentials."))
	}
	return problems
}

// validatePrompt applies only to command lines, since a host can approve by callback.
func (a Apply) validatePrompt() (problems diags.Diagnostics) {
	if a.View.JSON && !a.AutoApprove && a.PlanFile == "" {
		problems.Add(invalid("Nothing can approve the plan", "There is no prompt under -json. Add -auto-approve, or apply a saved plan."))
	}
	return problems
}
