package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

var (
	variableFile = regexp.MustCompile(`(?i)\.tfvars(\.json)?$|^<value for `)
	privateFile  = regexp.MustCompile(`(?:\S*[/\\])?((?:vars|backend)-\d+\.tfvars(?:\.json)?)`)
)

// Masker takes a run's secrets out of what it shows.
type Masker struct {
	// Secrets grows as the run learns of more.
	Secrets *redact.Set
	// generated holds what a state or a plan marks as sensitive. A provider marks whole
	// attributes, harmless or not, so this is taken only out of messages and edits.
	generated *redact.Set
	// Origins maps the names of private copies to the paths that the user gave,
	// or to "" for values that were given directly.
	Origins map[string]string
}

// NewMasker returns a masker that knows no secret yet.
func NewMasker() Masker {
	return Masker{Secrets: &redact.Set{}, generated: &redact.Set{}, Origins: map[string]string{}}
}

// WritePrivate puts files in the run's private folder, and returns their paths. Diagnostics name their origins instead.
func (m Masker) WritePrivate(files inputs.Files, private, prefix string) ([]string, error) {
	paths, err := files.Write(private, prefix)
	for i, path := range paths {
		m.Origins[filepath.Base(path)] = files[i].Origin
	}
	return paths, err
}

// SetOrdinary gives the configuration's text, in which nothing is a secret. It is called when it is needed.
func (m Masker) SetOrdinary(configuration func() string) {
	configuration = sync.OnceValue(configuration)
	m.Secrets.SetOrdinary(configuration)
	m.generated.SetOrdinary(configuration)
}

// AddOrdinary gives the JSON of values that are no secret.
func (m Masker) AddOrdinary(values ...[]byte) {
	m.Secrets.AddOrdinary(values...)
	m.generated.AddOrdinary(values...)
}

// LearnFromState takes what the state marks as sensitive out of later diagnostics.
// It reports whether there is any.
func (m Masker) LearnFromState(saved *state.State) bool {
	values := slices.Collect(maps.Values(saved.Outputs))
	for _, instance := range saved.Instances() {
		values = append(values, instance.Attributes)
	}
	for _, value := range values {
		if value.IsSensitive() {
			m.generated.Add(hiddenText(value.Reveal(), value)...)
		}
	}
	return !m.generated.Empty()
}

// MaskProvisionerOutput applies what the state has taught to an event that was recorded earlier.
func (m Masker) MaskProvisionerOutput(line []byte) []byte {
	if e, ok := views.Unmarshal(line).(views.Progress); ok && e.Phase == views.PhaseProvision {
		return m.generated.Message(line)
	}
	return line
}

// prose masks a diagnostic's text.
func (m Masker) prose(text string) string { return m.generated.Text(m.Secrets.Text(text)) }

// maskEvent masks an event from the engine, and gives it the form that a replay will.
func (m Masker) maskEvent(event views.Event) views.Event {
	if e, ok := event.(views.Outputs); ok && e.Actions == nil {
		// It is written anew, since old engines put sensitive values in it.
		e.Raw = nil
		e.Values = m.MaskOutputs(e.Values)
		return asReplayed(e)
	}
	line := views.Marshal(event)
	if masked := m.Secrets.Message(line); event.Header().Raw == nil || !bytes.Equal(masked, line) {
		return views.Unmarshal(masked)
	}
	return event
}

func (m Masker) maskOperations(operations []views.Operation) (masked []views.Operation) {
	for _, o := range operations {
		masked = append(masked, views.Operation{Address: m.Secrets.Address(o.Address), Action: o.Action, ID: m.Secrets.Text(o.ID)})
	}
	return masked
}

func (m Masker) maskRepair(repair views.Repair) views.Repair {
	masked := views.Repair{RunID: repair.RunID, Unlocked: repair.Unlocked, Pushed: repair.Pushed, StateBefore: repair.StateBefore}
	masked.Restored = m.maskOperations(repair.Restored)
	masked.Missing = repair.Missing // they come from a result, which is masked
	for _, address := range repair.Tainted {
		masked.Tainted = append(masked.Tainted, m.Secrets.Address(address))
	}
	for _, o := range repair.Unknown {
		masked.Unknown = append(masked.Unknown, views.UnknownOperation{Address: m.Secrets.Address(o.Address), Action: o.Action, Name: m.Secrets.Text(o.Name)})
	}
	return masked
}

// maskDiagnostic makes a diagnostic fit to be shown. A variable file is never quoted: its
// line may hold other values, or a secret in a spelling that masking cannot know.
func (m Masker) maskDiagnostic(d diags.Diagnostic) diags.Diagnostic {
	if d.Range != nil {
		place := *d.Range
		d.Range = &place
		origin, private := m.Origins[filepath.Base(place.Filename)]
		switch {
		case private && origin == "":
			d.Range, d.Snippet = nil, nil
		case private:
			place.Filename = origin
			d.Snippet = nil
		case variableFile.MatchString(place.Filename):
			d.Snippet = nil
		}
	}
	d.Summary = m.prose(d.Summary)
	d.Address = m.Secrets.Address(d.Address)
	d.Detail = m.prose(privateFile.ReplaceAllStringFunc(d.Detail, func(path string) string {
		if origin, ok := m.Origins[filepath.Base(path)]; ok {
			return cmp.Or(origin, "the command's arguments")
		}
		return path
	}))
	if d.Snippet != nil {
		s := *d.Snippet
		if code := m.prose(s.Code); code != s.Code {
			s.Code = code
			s.HighlightStart, s.HighlightEnd = 0, 0
		}
		s.Values = slices.Clone(s.Values)
		for i, v := range s.Values {
			s.Values[i] = diags.SnippetValue{Traversal: m.Secrets.Address(v.Traversal), Statement: m.prose(v.Statement)}
		}
		d.Snippet = &s
	}
	if d.Cause != nil && (!m.Secrets.Empty() || !m.generated.Empty()) {
		d.Cause = m.maskCause(d.Cause)
	}
	return d
}

// maskCause masks the text that a typed error carries.
func (m Masker) maskCause(cause error) error {
	addresses := func(list []string) {
		for i := range list {
			list[i] = m.Secrets.Address(list[i])
		}
	}
	objects := func(list []diags.Unrecorded) {
		for i, lost := range list {
			list[i] = diags.Unrecorded{Address: m.Secrets.Address(lost.Address), ID: m.Secrets.Text(lost.ID), ImportBlock: m.Secrets.Text(lost.ImportBlock)}
		}
	}
	if refusal, ok := errors.AsType[*diags.NotAdmittedError](cause); ok {
		for i := range refusal.Refused {
			refusal.Refused[i] = m.Secrets.Text(refusal.Refused[i])
		}
	}
	switch cause := cause.(type) { //nolint:errorlint // these are never wrapped when they are made
	case *diags.UnknownError:
		cause.Stderr = m.prose(cause.Stderr)
	case *diags.InvalidVariableError:
		for _, reasons := range cause.Reasons {
			for i := range reasons {
				reasons[i] = m.prose(reasons[i])
			}
		}
	case *diags.ResourceFailedError:
		addresses(cause.Addresses)
	case *diags.EngineKilledError:
		addresses(cause.InFlight)
		objects(cause.Unrecorded)
	case *diags.OutcomeUnknownError:
		objects(cause.Unrecorded)
	}
	if m.Secrets.Holds(cause.Error()) {
		return maskedError{m.Secrets.Text(cause.Error()), cause}
	}
	return cause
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
func (m Masker) maskPlan(plan *plans.Plan) {
	m.maskActions(plan)
	for _, changes := range [][]plans.Change{plan.Changes, plan.Drift, plan.Outputs} {
		for i := range changes {
			c := &changes[i]
			c.Before, c.After = c.Before.Conceal(m.Secrets.Holds), c.After.Conceal(m.Secrets.Holds)
			c.Address, c.PreviousAddress = m.Secrets.Address(c.Address), m.Secrets.Address(c.PreviousAddress)
			c.ImportID = m.Secrets.Text(c.ImportID)
			for j := range c.Causes {
				c.Causes[j].Address = m.Secrets.Address(c.Causes[j].Address)
			}
			for _, path := range c.ReplacePaths {
				for j := range path {
					path[j] = m.Secrets.Text(path[j])
				}
			}
		}
	}
}

func (m Masker) maskActions(plan *plans.Plan) {
	for i, action := range plan.Actions {
		plan.Actions[i] = plans.Invocation{Address: m.Secrets.Address(action.Address), Trigger: m.Secrets.Address(action.Trigger)}
		plan.Invocations[i] = plan.Actions[i].Address
	}
}

func (m Masker) learnFromPlan(plan *plans.Plan) {
	for _, c := range plan.Changes {
		m.Secrets.Add(retiredSecrets(c)...)
		m.Secrets.Add(m.replacedBySecrets(c)...)
		if c.After.IsSensitive() {
			after, _ := c.After.Reveal()
			m.generated.Add(hiddenText(after, c.After)...)
		}
	}
}

// replacedBySecrets gives the old texts in whose place a change puts a known secret, also inside JSON or YAML. They may be in other attributes too.
func (m Masker) replacedBySecrets(c plans.Change) (former []string) {
	const shortest = 8 // a short one is more likely a default
	if m.Secrets.Empty() || c.Before.IsNull() || c.After.IsNull() {
		return nil
	}
	for _, edit := range c.Edits() {
		before, _ := jsontree.Tree(edit.Before).(string)
		after, _ := jsontree.Tree(edit.After).(string)
		if len(before) >= shortest && m.Secrets.Holds(after) && !m.Secrets.Holds(before) {
			former = append(former, before)
		}
	}
	return former
}

// maskEdits also hides a sensitive value where a provider has copied it without its mark, as from tags to tags_all.
func (m Masker) maskEdits(plan *plans.Plan) {
	if m.Secrets.Empty() && m.generated.Empty() {
		return
	}
	for _, changes := range [][]plans.Change{plan.Changes, plan.Drift, plan.Outputs} {
		for i := range changes {
			changes[i] = changes[i].MaskEdits(m.prose)
		}
	}
}

// retiredSecrets gives the sensitive values that a change does away with. They
// were given to an earlier run, so this one knows them from nowhere else.
func retiredSecrets(c plans.Change) []string {
	if !c.Before.IsSensitive() {
		return nil
	}
	before, _ := c.Before.Reveal()
	after, _ := c.After.Reveal()
	kept := leavesOf(after)
	return slices.DeleteFunc(hiddenText(before, c.Before), func(text string) bool { return kept[text] > 0 })
}

// hiddenText returns the text that a value has more of than its masked form.
func hiddenText(revealed, masked json.Marshaler) (hidden []string) {
	const shortest = 8 // a short one is more likely a setting that was marked along with a secret
	shown := leavesOf(masked)
	for text, count := range leavesOf(revealed) {
		if count > shown[text] && len(text) >= shortest {
			hidden = append(hidden, text)
		}
	}
	return hidden
}

// leavesOf counts the strings and numbers in a value.
func leavesOf(value json.Marshaler) map[string]int {
	text, _ := value.MarshalJSON()
	tree, _ := jsontree.Parse(text)
	counts := map[string]int{}
	for _, leaf := range jsontree.Leaves(tree) {
		counts[leaf]++
	}
	return counts
}

// MaskOutputs marks as sensitive whatever in the outputs holds a secret.
func (m Masker) MaskOutputs(outputs plans.Outputs) plans.Outputs {
	concealed := make(plans.Outputs, len(outputs))
	for name, output := range outputs {
		if !m.Secrets.Empty() {
			output.Value = output.Value.Conceal(m.Secrets.Holds)
		}
		concealed[name] = output
	}
	return concealed
}
