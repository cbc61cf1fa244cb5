package all

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/roots"
)

// lenders are the roots of a command, as sources of outputs for each other.
type lenders struct {
	byName map[string]*unit
	// destroy says that the command destroys, so no planned output is ever lent.
	destroy bool
	// options are for the plan that tells whether an output is null.
	options Options
	// second makes every placeholder another value than it was the first time.
	second bool
}

func (s *session) lenders() lenders {
	return lenders{byName: s.byName, destroy: s.destroy, options: s.options}
}

// loan is what a root takes from other roots for one run.
type loan struct {
	// vars holds all of the root's variables, with the inputs.
	vars arguments.Vars
	// host masks the sensitive outputs that the root takes.
	host command.Host
	// masked names the further roots whose secrets it masks too.
	masked []string
	// digests has a hash of each output that is taken, by "ROOT OUTPUT".
	digests map[string]string
	// unknown names the outputs that placeholders stand in for.
	unknown []string
	guesses guesses
	second  bool
	// futureStates holds the remote states whose planned outputs differ from the stored ones.
	futureStates []futureState
}

// futureState is what a terraform_remote_state block will read once its root is applied.
type futureState struct {
	roots.RemoteState
	outputs map[string]output
}

var errNoOutput = errors.New("no such output")

func digest(value any) string { return checksum(jsontree.Marshal(value)) }

// borrow gathers a root's inputs and remote states. Unless it may guess, an output that does not exist yet is an error.
func borrow(ctx context.Context, from lenders, root *setup, mayGuess bool) (*loan, error) {
	l := &loan{vars: slices.Clone(root.vars), host: root.host, digests: map[string]string{}, second: from.second}
	for _, variable := range sortedKeys(root.Inputs) {
		if root.overridden[variable] {
			continue
		}
		if err := l.addInput(ctx, from, root, variable, mayGuess); err != nil {
			return nil, err
		}
	}
	for _, state := range root.RemoteStates {
		if err := l.addRemoteState(ctx, from, root, state); err != nil {
			return nil, err
		}
	}
	l.host.InputCauses = inputCauses(from, root)
	return l, nil
}

func (l *loan) addInput(ctx context.Context, from lenders, root *setup, variable string, mayGuess bool) error {
	input := root.Inputs[variable]
	lender := from.byName[input.Root]
	lent, err := outputsOf(ctx, from, lender)
	if err != nil {
		return err
	}
	o, found := lent.ByName[input.Output]
	if !found && !lent.Complete && !isNullByDesign(ctx, from, lender, input.Output) {
		o.Unknown = true
	}
	if !o.isFinal() && !mayGuess {
		return diags.Failure(errors.Join(errNoOutput, &diags.MissingVariableError{Names: []string{variable}}), "An input has no value",
			fmt.Sprintf("The manifest of %s gives the variable %q the output %q of %s, whose state does not have it. Apply that root first, or select it too.",
				root.Name, variable, input.Output, input.Root))
	}
	wanted := root.typeOf(variable)
	if wanted == cty.DynamicPseudoType {
		wanted = o.wanted()
	}
	l.maskSources(ctx, from, lender, input.Output)
	value := arguments.Value(variable, l.take(root, lender, input.Output, o, wanted).Value)
	value.Secret = o.Sensitive
	l.vars = append(l.vars, value)
	return nil
}

func (l *loan) addRemoteState(ctx context.Context, from lenders, root *setup, state roots.RemoteState) error {
	lender := from.byName[state.Root]
	// A state that this command does not change is the engine's to read, like any data source.
	staysAsItIs := lender.ReadOnly || from.destroy
	if staysAsItIs && !state.Sensitive {
		return nil
	}
	lent, err := outputsOf(ctx, from, lender)
	if err != nil {
		return err
	}
	future := futureState{RemoteState: state, outputs: map[string]output{}}
	differs := false
	for _, name := range sortedKeys(lent.ByName) {
		o := lent.ByName[name]
		if state.Outputs != nil && !slices.Contains(state.Outputs, name) {
			continue
		}
		differs = differs || o.Changes
		l.maskSources(ctx, from, lender, name)
		o = l.take(root, lender, name, o, o.wanted())
		if o.Value != nil {
			future.outputs[name] = o
		}
	}
	if differs {
		l.futureStates = append(l.futureStates, future)
	}
	return nil
}

// maskSources masks the secrets that a lender's output is made from, which the root may take out of it again.
func (l *loan) maskSources(ctx context.Context, from lenders, lender *unit, output string) {
	if !slices.Contains(lender.SecretOutputs, output) {
		return
	}
	for _, v := range lender.vars {
		if text, _ := v.Reveal(); v.Secret {
			l.mask(text)
		}
	}
	for _, name := range lender.Lenders() {
		if from.byName[name] == nil || slices.Contains(l.masked, name) { // a preview has only the nearest
			continue
		}
		l.masked = append(l.masked, name)
		lent, _ := outputsOf(ctx, from, from.byName[name]) // the output is still masked as a whole
		for its, o := range cmp.Or(lent, &outputs{}).ByName {
			if o.Sensitive {
				l.mask(o.Value, o.Before)
				l.maskSources(ctx, from, from.byName[name], its)
			}
		}
	}
}

func (l *loan) mask(values ...any) {
	l.host.Secrets = append(slices.Clip(l.host.Secrets), plans.NewValue(jsontree.Marshal(values), true))
}

// take notes that the root uses an output, and returns it with placeholders for what is unknown.
func (l *loan) take(root *setup, lender *unit, name string, o output, wanted cty.Type) output {
	if o.Sensitive {
		root.secrets.AddJSON(jsontree.Marshal(o.Value))
		// The root's diff may show the old value too, and terraform_remote_state marks neither.
		l.mask(o.Value, o.Before)
	}
	if o.isFinal() {
		if o.Value != nil { // a state has no entry for null
			l.digests[lender.Name+" "+name] = digest(o.Value)
		}
		return o
	}
	l.unknown = append(l.unknown, fmt.Sprintf("%q of %s", name, lender.Name))
	if !jsontree.AnyTrue(o.Unknown) {
		return o
	}
	if given, ok := lender.Placeholders[name]; ok {
		o = output{Value: jsontree.Tree(given), Unknown: true, Kind: o.Kind}
	} else {
		o.Value = fill(o.Value, o.Unknown, wanted, name)
		o.Value = atUnknown(o.Value, o.Unknown, o.inItsForm)
	}
	o.Value = atUnknown(o.Value, o.Unknown, func(made any) any {
		if l.second {
			made = vary(made)
		}
		l.guesses.add(lender.Name, made)
		return made
	})
	return o
}
