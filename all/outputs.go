package all

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

// outputs is what one root lends to others. Its JSON form is part of a [Forecast].
type outputs struct {
	ByName map[string]output `json:"by_name"`
	// Complete says that they come from this command's plan or apply, so one that is absent is null.
	// A state does not tell that from an output that has yet to be applied.
	Complete bool `json:"complete"`
}

// output is an output's real value, as a JSON tree.
type output struct {
	Value any `json:"value"`
	// Unknown mirrors the value's shape, with true at each part that is known only after an apply.
	Unknown any `json:"unknown"`
	// Before is the value in the state, and Kind is the type if that is known.
	Before any             `json:"before"`
	Kind   json.RawMessage `json:"type,omitempty"`

	// Source is the attribute that an unknown value is taken from, such as "arn", if it has only one.
	Source string `json:"source,omitempty"`

	Sensitive bool `json:"sensitive"`
	// Changes says that the state has another value. Unsure says that it may come from a placeholder.
	Changes bool `json:"changes"`
	Unsure  bool `json:"unsure"`
}

func (o output) isFinal() bool { return !o.Unsure && !jsontree.AnyTrue(o.Unknown) }

// wanted gives the output's planned type, or else the one that its earlier value suggests.
func (o output) wanted() cty.Type {
	if kind, err := ctyjson.UnmarshalType(o.Kind); err == nil && kind != cty.DynamicPseudoType {
		return kind
	}
	return shapeOf(o.Before)
}

// holdsSecret reports whether an output repeats a secret that the root was given, or is made from one.
func (root *setup) holdsSecret(name string, value any) bool {
	return slices.ContainsFunc(jsontree.Leaves(value), root.secrets.Holds) || slices.Contains(root.SecretOutputs, name)
}

// plannedOutputs gives the outputs as they will be once the plan is applied. covered is nil unless the plan is provisional.
func plannedOutputs(root *setup, plan *plans.Plan, document *planjson.Document, covered *expected) *outputs {
	types := plan.OutputTypes
	if len(types) < len(document.OutputChanges) { // as for an encrypted plan
		types = document.OutputTypes()
	}
	planned := &outputs{ByName: map[string]output{}, Complete: true}
	for name, change := range document.OutputChanges {
		o := output{Value: jsontree.Tree(change.After), Unknown: jsontree.Tree(change.AfterUnknown), Before: jsontree.Tree(change.Before)}
		o.Kind = types[name]
		o.Sensitive = jsontree.AnyTrue(jsontree.Tree(change.AfterSensitive)) || root.holdsSecret(name, o.Value)
		o.Changes = change.Action() != string(plans.NoOp)
		if covered != nil && covered.outputs[name].Guessed {
			o.Unknown = covered.outputs[name].unknown()
			o.Changes = true
		}
		o.Unsure = covered != nil && o.Changes
		planned.ByName[name] = o
	}
	for _, change := range plan.Outputs {
		if o := planned.ByName[change.Address]; len(change.Causes) == 1 && len(change.Causes[0].Via) > 0 {
			via := change.Causes[0].Via
			o.Source = strings.TrimPrefix(path.Ext(via[len(via)-1].Name), ".")
			planned.ByName[change.Address] = o
		}
	}
	return planned
}

// finalOutputs takes the outputs of an apply or of a state. It fails if one is withheld, as in a journal.
func finalOutputs(root *setup, stored plans.Outputs) (*outputs, error) {
	revealed, err := stored.Reveal()
	if err != nil {
		return nil, err
	}
	final := &outputs{ByName: map[string]output{}}
	for name, each := range revealed {
		o := output{Kind: each.Type}
		if err := each.Value.Decode(&o.Value); err != nil {
			return nil, err
		}
		o.Sensitive = stored[name].Value.IsSensitive() || root.holdsSecret(name, o.Value)
		final.ByName[name] = o
	}
	return final, nil
}

// outputsOf gives what a root lends at present. A destroy uses the states, which are as they were when it began.
func outputsOf(ctx context.Context, from lenders, lender *unit) (*outputs, error) {
	if from.destroy || lender.lends == nil {
		return lender.stored.get(func() (*outputs, error) { return readOutputs(ctx, lender.setup) })
	}
	return lender.lends, nil
}

func readOutputs(ctx context.Context, root *setup) (*outputs, error) {
	text, err := root.state().Pull(ctx)
	var state struct{ Outputs plans.Outputs }
	if err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &state)
	}
	if err != nil {
		return nil, diags.Failure(err, "Cannot read the outputs of "+root.Name, fmt.Sprint(err))
	}
	return finalOutputs(root, state.Outputs)
}

// isNullByDesign reports whether an output that a root's state lacks is null, and not just waiting
// for an apply. Only a plan can tell, which nobody is shown.
func isNullByDesign(ctx context.Context, from lenders, lender *unit, name string) bool {
	planned, err := lender.unplanned.get(func() (*outputs, error) {
		lent, err := borrow(ctx, from, lender.setup, false)
		if err != nil {
			return nil, err
		}
		args := from.options.forPlan(false, lent.vars)
		args.Backend = lender.backend()
		args.State = arguments.State{NoLock: true}
		result, err := command.Plan{Host: lender.host, Args: args}.Run(ctx)
		if err != nil {
			return nil, err
		}
		document, err := documentOf(result)
		if err != nil {
			return nil, err
		}
		return plannedOutputs(lender.setup, result.Plan, document, nil), nil
	})
	return err == nil && !planned.ByName[name].Changes
}

// documentOf fails for a plan that a remote service has kept to itself.
func documentOf(result *command.Result) (*planjson.Document, error) {
	var text []byte
	if result.Plan != nil {
		text = result.Plan.ShortDocument()
	}
	return planjson.Decode(text)
}
