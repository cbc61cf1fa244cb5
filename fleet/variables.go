package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
)

var errNoOutput = errors.New("no such output")

func everyVariable(string) bool { return true }

// notSaved picks the variables that must be given again beside a saved plan: the
// ephemeral ones, or all for a plan that cannot be read without them.
func notSaved(header plans.Header) func(name string) bool {
	return func(name string) bool { return header.Encrypted || slices.Contains(header.EphemeralVariables, name) }
}

// ownVariables gives the wanted variables that need no other root. The variable
// files are included if wanted("") is true.
func ownVariables(ctx context.Context, w *Worker, root Root, wanted func(name string) bool) (vars arguments.Vars, err error) {
	vars = slices.DeleteFunc(root.OwnVars(), func(v arguments.Var) bool { return !wanted(v.Name) })
	for _, name := range sortedKeys(root.Secrets) {
		if !wanted(name) {
			continue
		}
		if w.options.Secret == nil {
			return nil, refusal(&diags.MissingVariableError{Names: []string{name}}, "The worker has no secrets", "The variable %q needs one. Set WorkerOptions.Secret.", name)
		}
		text, err := w.options.Secret(ctx, root.Secrets[name])
		if err != nil {
			return nil, fmt.Errorf("looking up the secret %q: %w", root.Secrets[name], err)
		}
		secret := arguments.Text(name, text)
		secret.Secret = true
		vars = append(vars, secret)
	}
	return vars, nil
}

// variables adds the inputs. They go from one state to the next run in memory, and
// a sensitive output arrives as a secret.
func (s *site) variables(ctx context.Context, lenders map[string]Root, wanted func(name string) bool) (arguments.Vars, error) {
	vars, err := ownVariables(ctx, s.worker, s.root, wanted)
	if err != nil {
		return nil, err
	}
	lent := map[string]plans.Outputs{}
	for _, name := range sortedKeys(s.root.Inputs) {
		if !wanted(name) {
			continue
		}
		input := s.root.Inputs[name]
		if _, read := lent[input.Root]; !read {
			lent[input.Root], err = s.outputsOf(ctx, lenders[input.Root])
			if err != nil {
				return nil, err
			}
		}
		output, found := lent[input.Root][input.Output]
		if !found {
			return nil, refusal(errors.Join(errNoOutput, &diags.MissingVariableError{Names: []string{name}}), "An input has no value",
				"The variable %q takes the output %q of %q, whose state has the outputs %q. Apply that root first; an output that is null is not stored.",
				name, input.Output, input.Root, sortedKeys(lent[input.Root]))
		}
		vars = append(vars, arguments.Value(name, output.Value))
	}
	return vars, nil
}

// maskRemoteStates makes secrets of the sensitive outputs that the root reads with terraform_remote_state, which marks none.
func (s *site) maskRemoteStates(ctx context.Context, lenders map[string]Root) error {
	for _, state := range s.root.RemoteStates {
		if !state.Sensitive {
			continue
		}
		outputs, err := s.outputsOf(ctx, lenders[state.Root])
		if err != nil {
			return err
		}
		for _, output := range outputs {
			if output.Value.IsSensitive() {
				s.host.Secrets = append(slices.Clip(s.host.Secrets), output.Value)
			}
		}
	}
	return nil
}

func (s *site) outputsOf(ctx context.Context, lender Root) (plans.Outputs, error) {
	scratch := s.scratch("lenders", stateKey(lender))
	host := hostFor(s.worker, lender, scratch)
	host.View = nil
	if _, err := fetch(ctx, s.worker, lender, host, scratch); err != nil {
		return nil, err
	}
	// Given its secrets, the command marks an output that merely repeats one.
	vars, err := ownVariables(ctx, s.worker, lender, everyVariable)
	if err != nil {
		return nil, err
	}
	if len(lender.BackendConfig) > 0 {
		_, err = command.Init{Host: host, Args: arguments.Init{Vars: vars, Backend: arguments.Backend{Config: lender.BackendConfig}}}.Run(ctx)
	}
	var result *command.Result
	if err == nil {
		result, err = command.Output{Host: host, Args: arguments.Output{Vars: vars}}.Run(ctx)
	}
	if err != nil {
		return nil, refusal(err, fmt.Sprintf("Cannot read the outputs of %q", nameOf(lender)), "%s", err)
	}
	for _, name := range lender.SecretOutputs {
		if output, found := result.Outputs[name]; found {
			output.Value = output.Value.Conceal(func(string) bool { return true })
			result.Outputs[name] = output
		}
	}
	return result.Outputs, nil
}
