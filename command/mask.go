package command

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

var (
	variableFile = regexp.MustCompile(`(?i)\.tfvars(\.json)?$|^<value for `)
	privateFile  = regexp.MustCompile(`(?:\S*[/\\])?((?:vars|backend)-\d+\.tfvars(?:\.json)?)`)
)

// mask makes a diagnostic fit to be shown. A variable file is never quoted: its
// line may hold other values, or a secret in a spelling that masking cannot know.
func (r *run) mask(d diags.Diagnostic) diags.Diagnostic {
	if d.Range != nil {
		place := *d.Range
		d.Range = &place
		origin, private := r.Origins[filepath.Base(place.Filename)]
		switch {
		case private && origin == "":
			d.Range, d.Snippet = nil, nil
		case private:
			place.Filename, d.Snippet = origin, nil
		case variableFile.MatchString(place.Filename):
			d.Snippet = nil
		}
	}
	d.Summary, d.Address = r.secrets.Text(d.Summary), r.secrets.Address(d.Address)
	d.Detail = r.secrets.Text(privateFile.ReplaceAllStringFunc(d.Detail, func(path string) string {
		if origin, ok := r.Origins[filepath.Base(path)]; ok {
			return cmp.Or(origin, "the command's arguments")
		}
		return path
	}))
	if d.Snippet != nil {
		s := *d.Snippet
		if code := r.secrets.Text(s.Code); code != s.Code {
			s.Code, s.HighlightStart, s.HighlightEnd = code, 0, 0
		}
		s.Values = slices.Clone(s.Values)
		for i, v := range s.Values {
			s.Values[i] = diags.SnippetValue{Traversal: r.secrets.Address(v.Traversal), Statement: r.secrets.Text(v.Statement)}
		}
		d.Snippet = &s
	}
	if d.Cause != nil && r.secrets.Holds(d.Cause.Error()) {
		d.Cause = maskedError{r.secrets.Text(d.Cause.Error()), d.Cause}
	}
	return d
}

// maskedError keeps a host's own error within reach of errors.Is, and its text out of sight.
type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string    { return e.text }
func (e maskedError) GoString() string { return e.text }
func (e maskedError) Unwrap() error    { return e.cause }

// maskPlan marks as sensitive whatever holds a secret. The engine loses its own
// marks wherever a provider copies a value from one attribute to another.
func (r *run) maskPlan(plan *plans.Plan) {
	for _, c := range plan.Changes {
		r.secrets.Add(retiredSecrets(c)...)
	}
	if r.secrets.Empty() {
		return
	}
	for _, changes := range [][]plans.Change{plan.Changes, plan.Drift, plan.Outputs} {
		for i := range changes {
			c := &changes[i]
			c.Before, c.After = c.Before.Conceal(r.secrets.Holds), c.After.Conceal(r.secrets.Holds)
			c.Address, c.PreviousAddress, c.ImportID = r.secrets.Address(c.Address), r.secrets.Address(c.PreviousAddress), r.secrets.Text(c.ImportID)
			for _, path := range c.ReplacePaths {
				for j := range path {
					path[j] = r.secrets.Text(path[j])
				}
			}
		}
	}
}

// retiredSecrets gives the sensitive values that a change does away with. They
// were given to an earlier run, so this one knows them from nowhere else.
func retiredSecrets(c plans.Change) (retired []string) {
	const shortest = 8 // a short one is more likely a setting that was marked along with a secret
	if !c.Before.IsSensitive() {
		return nil
	}
	tree := func(v plans.Value) any {
		text, _ := v.MarshalJSON()
		parsed, _ := jsontree.Parse(text)
		return parsed
	}
	before, _ := c.Before.Reveal()
	after, _ := c.After.Reveal()
	// A value is sensitive if the masked form has fewer of it than the real one.
	hidden := map[string]int{}
	for _, leaf := range jsontree.Leaves(tree(before)) {
		hidden[leaf]++
	}
	for _, leaf := range jsontree.Leaves(tree(c.Before)) {
		hidden[leaf]--
	}
	for _, leaf := range jsontree.Leaves(tree(after)) {
		delete(hidden, leaf)
	}
	for leaf, count := range hidden {
		if count > 0 && len(leaf) >= shortest {
			retired = append(retired, leaf)
		}
	}
	return retired
}

// conceal marks as sensitive whatever in the outputs holds a secret.
func (r *run) conceal(outputs plans.Outputs) plans.Outputs {
	concealed := make(plans.Outputs, len(outputs))
	for name, output := range outputs {
		if !r.secrets.Empty() {
			output.Value = output.Value.Conceal(r.secrets.Holds)
		}
		concealed[name] = output
	}
	return concealed
}
