package stage

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/refs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// formerSecrets gives the values that a plan does away with where the configuration now puts a
// secret. They were secrets to an earlier run, and may still open doors. The engine
// marks none of them unless their variable is declared sensitive.
func formerSecrets(plan *plans.Plan, tree *config.Tree, secrets *redact.Set) (former []string) {
	taint := sync.OnceValue(func() *refs.Taint { return traceSecrets(plan.ShortDocument(), tree, secrets) })
	const shortest = 8 // a short one is more likely a setting that stands beside a secret
	retire := func(before, after plans.Value, node refs.Node, argument string) {
		old, kept := textsIn(before), textsIn(after)
		isKept := func(text string) bool { return len(text) < shortest || slices.Contains(kept, text) }
		if gone := slices.DeleteFunc(slices.Clone(old), isKept); len(gone) > 0 && taint().Reaches(node, argument) && !slices.ContainsFunc(old, secrets.Holds) {
			former = append(former, gone...)
		}
	}
	for _, c := range plan.Changes {
		address, _ := state.ParseAddress(c.Address) // it is the engine's
		if c.Before.IsNull() || !taint().Reaches(refs.NodeOf(address), "") {
			continue
		}
		var attributes map[string]json.RawMessage
		before, _ := c.Before.Reveal()
		_ = before.Decode(&attributes) // a resource is an object
		for name := range attributes {
			retire(c.Before.Get(name), c.After.Get(name), refs.NodeOf(address), name)
		}
	}
	for _, c := range plan.Outputs {
		retire(c.Before, c.After, refs.Node{Name: "output." + c.Address}, "value")
	}
	return former
}

func textsIn(value plans.Value) []string {
	var tree any
	revealed, _ := value.Reveal()
	_ = revealed.Decode(&tree) // it is the engine's JSON
	return jsontree.Leaves(tree)
}

// traceSecrets starts from the variables and the outputs of remote states whose values hold a secret.
func traceSecrets(document []byte, tree *config.Tree, secrets *redact.Set) *refs.Taint {
	holdsSecret := func(text json.RawMessage) bool {
		value, _ := jsontree.Parse(text)
		return slices.ContainsFunc(jsontree.Leaves(value), secrets.Holds)
	}
	variables, _ := planjson.Variables(document) // the plan has been read
	maps.DeleteFunc(variables, func(_ string, v planjson.Variable) bool { return v.Sensitive || !holdsSecret(v.Value) })
	outputs := map[refs.Node][]string{}
	for address, text := range planjson.RemoteStates(document) {
		var read struct{ Outputs map[string]json.RawMessage }
		_ = json.Unmarshal(text, &read) // it is the engine's JSON
		parsed, _ := state.ParseAddress(address)
		for name, value := range read.Outputs {
			if holdsSecret(value) {
				outputs[refs.NodeOf(parsed)] = append(outputs[refs.NodeOf(parsed)], name)
			}
		}
	}
	if len(variables)+len(outputs) == 0 {
		tree = &config.Tree{} // there is nothing to follow
	}
	return refs.New(tree).Taint(func(r refs.Ref) bool {
		name, isVariable := strings.CutPrefix(r.To.String(), "var.")
		_, isSecret := variables[name]
		return isVariable && isSecret || slices.ContainsFunc(outputs[r.To], r.MayTakeOutput)
	})
}
