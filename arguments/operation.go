package arguments

import (
	"regexp"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
	"github.com/tfrun-sdk/tfrun/state"
)

// Operation says what is planned.
type Operation struct {
	Destroy     bool
	RefreshOnly bool
	NoRefresh   bool
	// MinimalRefresh reads from the cloud only the objects that the plan would change,
	// import or upgrade. Before Terraform 1.17, and on OpenTofu, it needs the broker.
	MinimalRefresh bool
	// Parallelism is the number of operations at once. Zero is the engine's default.
	Parallelism int
	// Targets and Replace hold addresses, such as `aws_instance.web["a"]`.
	Targets []string
	Replace []string
	// Invoke holds the address of an action. It is Terraform's.
	Invoke []string

	// The rest are OpenTofu's. The files hold an address on each line.

	Excludes     []string
	TargetFiles  []string
	ExcludeFiles []string
}

// Flags declares the group's flags.
func (o *Operation) Flags() []Flag {
	return []Flag{
		{Name: "destroy", Steps: toPlan, Value: flagvalue.Bool(&o.Destroy), Help: "Plan to destroy everything in the state."},
		{Name: "refresh-only", Steps: toPlan, Value: flagvalue.Bool(&o.RefreshOnly), Help: "Only bring the state up to date with what exists."},
		{Name: "refresh", Argument: "false", Steps: toPlan, Value: flagvalue.Not(&o.NoRefresh), Help: "Trust the state, without reading what exists."},
		{Name: "minimal-refresh", Value: flagvalue.Bool(&o.MinimalRefresh), Help: "Read only the objects that would change. Drift in the others goes unseen."},
		{Name: "parallelism", Argument: "N", Steps: []string{"plan", "apply"}, Value: flagvalue.Positive(&o.Parallelism), Help: "Run at most N operations at once."},
		{Name: "target", Argument: "ADDRESS", Steps: toPlan, Value: flagvalue.List(&o.Targets), Help: "Plan only this, and what it depends on. Repeatable."},
		{Name: "replace", Argument: "ADDRESS", Steps: toPlan, Value: flagvalue.List(&o.Replace), Help: "Replace this instance even if it is unchanged. Repeatable."},
		{Name: "invoke", Argument: "ADDRESS", Terraform: "1.14", Steps: toPlan, Value: flagvalue.List(&o.Invoke), Help: "Plan only to invoke this action."},
		{Name: "exclude", Argument: "ADDRESS", OpenTofu: "1.9", Steps: toPlan, Value: flagvalue.List(&o.Excludes), Help: "Leave out this, and what depends on it. Repeatable."},
		{Name: "target-file", Argument: "FILE", OpenTofu: "1.10", Steps: toPlan, Value: flagvalue.List(&o.TargetFiles), Help: "Like -target, for each address in a file."},
		{Name: "exclude-file", Argument: "FILE", OpenTofu: "1.10", Steps: toPlan, Value: flagvalue.List(&o.ExcludeFiles), Help: "Like -exclude, for each address in a file."},
	}
}

var actionAddress = regexp.MustCompile(`^(.*\.)??action\.([^.]+\..+)$`)

func (o Operation) validate() (problems diags.Diagnostics) {
	targeted := len(o.Targets)+len(o.TargetFiles) > 0
	excluded := len(o.Excludes)+len(o.ExcludeFiles) > 0
	for _, rule := range []struct {
		broken bool
		why    string
	}{
		{o.Destroy && o.RefreshOnly, "A plan has one goal: choose -destroy or -refresh-only."},
		{o.RefreshOnly && o.NoRefresh, "-refresh-only has nothing to do under -refresh=false."},
		{o.MinimalRefresh && o.NoRefresh, "-minimal-refresh reads what would change, and -refresh=false reads nothing. Choose one."},
		{o.MinimalRefresh && (o.RefreshOnly || len(o.Invoke) > 0), "-minimal-refresh reads what would change, and under -refresh-only or -invoke nothing does."},
		{len(o.Replace) > 0 && o.Destroy, "-replace creates an object, which -destroy never does."},
		{len(o.Replace) > 0 && o.RefreshOnly, "-replace changes an object, which -refresh-only never does."},
		{targeted && excluded, "Choose what to plan with -target or with -exclude, not both."},
		{len(o.Invoke) > 0 && (o.Destroy || len(o.Replace) > 0), "-invoke plans one action alone, without -destroy or -replace."},
		{len(o.Invoke) > 1, "-invoke can be given only once."},
	} {
		if rule.broken {
			problems.Add(invalid("Conflicting flags", "%s", rule.why))
		}
	}
	if o.Parallelism < 0 {
		problems.Add(invalid("Invalid value for -parallelism", "The -parallelism flag needs a whole number above zero."))
	}
	check := func(flag, given, text string) (state.Address, bool) {
		address, err := state.ParseAddress(text)
		if err != nil {
			problems.Add(invalid("Invalid address for -"+flag,
				`%q is not an address: %s. A shell removes the quotes around a key unless the whole is quoted, as in '-%s=a.b["key"]'.`, given, err, flag))
		}
		return address, err == nil
	}
	for _, text := range o.Targets {
		check("target", text, text)
	}
	for _, text := range o.Excludes {
		check("exclude", text, text)
	}
	for _, text := range o.Replace {
		if address, ok := check("replace", text, text); ok && address.Mode != state.Managed {
			problems.Add(invalid("Invalid address for -replace", "Only an instance of a managed resource can be replaced, and %q is not one.", text))
		}
	}
	for _, text := range o.Invoke {
		if parts := actionAddress.FindStringSubmatch(text); parts != nil {
			check("invoke", text, parts[1]+parts[2])
		} else {
			problems.Add(invalid("Invalid address for -invoke", "%q is not the address of an action, such as action.TYPE.NAME.", text))
		}
	}
	return problems
}
