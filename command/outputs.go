package command

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// stateOutputs reads the outputs, sensitive ones too, from the run's state.
func (r *run) stateOutputs(ctx context.Context) (plans.Outputs, error) {
	text, err := r.pullState(ctx)
	var state struct{ Outputs plans.Outputs }
	if text = jsonPart(text); err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &state)
	}
	return state.Outputs, err
}

func isWithheld(output plans.Output) bool {
	_, err := output.Value.Reveal()
	return err != nil
}

// readOutputs puts an apply's outputs in the result. The stream lacks the
// sensitive values, and has no outputs at all from some remote services.
func (r *run) readOutputs(ctx context.Context, out *outcome) {
	outputs := out.outputs
	silent := outputs == nil && r.Backend.Remote() && r.result.Operation != "destroy"
	if silent || slices.ContainsFunc(slices.Collect(maps.Values(outputs)), isWithheld) {
		stored, err := r.stateOutputs(ctx)
		if err != nil {
			r.warn("The outputs could not be read from the state", fmt.Sprintf("The apply succeeded, but its result lacks the sensitive outputs. The cause: %s", err))
		}
		if stored = r.conceal(stored); silent {
			outputs = stored
		}
		for name, output := range outputs {
			if found, ok := stored[name]; ok && isWithheld(output) {
				outputs[name] = found
			}
		}
	}
	r.result.Outputs, r.Salt = outputs, rand.Text()
	for name, output := range outputs {
		if output.Value.IsSensitive() && !isWithheld(output) {
			if r.Digests == nil {
				r.Digests = map[string][]byte{}
			}
			r.Digests[name] = r.digest(output)
		}
	}
	if r.ShowSensitive {
		r.unmaskOutputs(out)
	}
}

func (r *run) digest(output plans.Output) []byte {
	var tree any
	if value, err := output.Value.Reveal(); err == nil {
		_ = value.Decode(&tree)
	}
	mac := hmac.New(sha256.New, []byte(r.Salt))
	mac.Write(jsontree.Marshal(tree))
	return mac.Sum(nil)
}

// unmaskOutputs gives the view the sensitive outputs, for -show-sensitive. The
// event's line stays masked, and so do the values that were given as secrets.
func (r *run) unmaskOutputs(out *outcome) {
	for i, held := range out.held {
		if e, ok := held.event.(views.Outputs); ok {
			e.Values = maps.Clone(r.result.Outputs)
			for name, output := range e.Values {
				output.Value, _ = output.Value.Reveal()
				e.Values[name] = output
			}
			e.Values = r.conceal(e.Values)
			out.held[i].event = e
		}
	}
}

// restoreOutputs gives a replayed result its sensitive outputs, which a journal
// does not keep. One that the state no longer has with this run's value stays withheld.
func (r *run) restoreOutputs(ctx context.Context, outputs plans.Outputs) {
	stored, _ := r.stateOutputs(ctx) // decoding a withheld output says that it is
	for name, digest := range r.Digests {
		if found, ok := stored[name]; ok && hmac.Equal(digest, r.digest(found)) {
			found.Value = found.Value.Conceal(func(string) bool { return true })
			outputs[name] = found
		}
	}
}
