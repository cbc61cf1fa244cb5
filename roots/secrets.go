package roots

import (
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/refs"
)

// traceSecrets sets the SecretOutputs of every root that is given a secret, and the Sensitive of its RemoteStates.
func (r *repository) traceSecrets() {
	lends := map[string]bool{}
	for _, e := range r.entries {
		for _, name := range e.Lenders() {
			lends[name] = true
		}
	}
	for _, i := range NewGraph(rootsOf(r.entries), Forward).sorted() {
		e := r.entries[i]
		for j, state := range e.RemoteStates {
			e.RemoteStates[j].Sensitive = r.byName[state.Root].hasSecretOutput(state.Outputs)
		}
		isGivenOne := len(e.Secrets)+len(e.Inputs) > 0 || slices.ContainsFunc(e.RemoteStates, func(state RemoteState) bool { return state.Sensitive })
		if isGivenOne && lends[e.Name] {
			e.SecretOutputs = r.secretOutputsOf(e)
		}
	}
}

func (r *repository) secretOutputsOf(e *entry) (names []string) {
	for _, tree := range r.tree.Configurations(e.folder) {
		taint := refs.New(tree).Taint(func(ref refs.Ref) bool { return r.isSecretSource(e, ref) })
		for _, name := range declared(e.folder, "output") {
			if !e.hasSecretOutput([]string{name}) && taint.Reaches(refs.Node{Name: "output." + name}, "value") {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *repository) isSecretSource(e *entry, ref refs.Ref) bool {
	if variable, isVariable := strings.CutPrefix(ref.To.String(), "var."); isVariable {
		input, isInput := e.Inputs[variable]
		return e.Secrets[variable] != "" || isInput && r.byName[input.Root].hasSecretOutput([]string{input.Output})
	}
	return ref.To.IsRemoteState() && slices.ContainsFunc(e.RemoteStates, func(state RemoteState) bool {
		lender := r.byName[state.Root]
		return strings.HasSuffix(ref.To.Name, "."+state.Name) && slices.ContainsFunc(declared(lender.folder, "output"), func(output string) bool {
			return ref.MayTakeOutput(output) && lender.hasSecretOutput([]string{output})
		})
	})
}

// hasSecretOutput reports whether one of the outputs, or for nil any output, is declared sensitive or may hold a secret.
func (e *entry) hasSecretOutput(outputs []string) bool {
	isAsked := func(name string) bool { return outputs == nil || slices.Contains(outputs, name) }
	for _, m := range e.folder.Readings {
		for _, block := range m.Blocks("output", "name") {
			if isAsked(block.Labels[0]) && config.MayBeTrue(config.Attribute(block.Body, "sensitive")) {
				return true
			}
		}
	}
	return slices.ContainsFunc(e.SecretOutputs, isAsked)
}
