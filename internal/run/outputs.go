package run

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

// stateOutputs reads the outputs, sensitive ones too, from the run's state.
func stateOutputs(ctx context.Context, d *driver) (plans.Outputs, error) {
	text, err := pullState(ctx, d)
	var state struct{ Outputs plans.Outputs }
	if err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &state)
	}
	return state.Outputs, err
}

func isWithheld(output plans.Output) bool {
	_, err := output.Value.Reveal()
	return err != nil
}

// readOutputs completes the outputs in an apply's stream, and marks their secrets. The
// stream lacks the sensitive values, and has no outputs at all from some remote services, or if it is damaged.
func readOutputs(ctx context.Context, d *driver, streamed plans.Outputs) plans.Outputs {
	silent := streamed == nil && d.record.Result.Operation != destroyOperation
	if !silent && !slices.ContainsFunc(slices.Collect(maps.Values(streamed)), isWithheld) {
		return d.record.MaskOutputs(streamed)
	}
	stored, err := stateOutputs(ctx, d)
	if err != nil {
		d.record.Warn("The outputs could not be read from the state", fmt.Sprintf("The apply succeeded, but its result lacks the outputs that only the state has. The cause: %s", err))
	}
	if silent {
		return d.record.MaskOutputs(stored)
	}
	outputs := maps.Clone(streamed)
	for name, output := range outputs {
		if found, ok := stored[name]; ok && isWithheld(output) {
			outputs[name] = found
		}
	}
	return d.record.MaskOutputs(outputs)
}

// outputDigests holds a keyed hash of each sensitive output, by which an attach
// can tell that the state still has this run's value. It is part of the checkpoint.
type outputDigests struct {
	Digests map[string][]byte `json:"digests,omitempty"`
	Salt    string            `json:"salt,omitempty"`
}

func digestOutputs(outputs plans.Outputs) outputDigests {
	o := outputDigests{Digests: map[string][]byte{}, Salt: rand.Text()}
	for name, output := range outputs {
		if output.Value.IsSensitive() && !isWithheld(output) {
			o.Digests[name] = o.digest(output)
		}
	}
	return o
}

func (o outputDigests) digest(output plans.Output) []byte {
	var tree any
	if value, err := output.Value.Reveal(); err == nil {
		_ = value.Decode(&tree)
	}
	mac := hmac.New(sha256.New, []byte(o.Salt))
	mac.Write(jsontree.Marshal(tree))
	return mac.Sum(nil)
}

// restoreOutputs gives a replayed result its sensitive outputs, which a journal
// does not keep. One that the state no longer has with this run's value stays withheld.
func restoreOutputs(ctx context.Context, d *driver, outputs plans.Outputs) {
	stored, _ := stateOutputs(ctx, d) // decoding a withheld output says that it is
	for name, digest := range d.checkpoint.Digests {
		if found, ok := stored[name]; ok && hmac.Equal(digest, d.checkpoint.digest(found)) {
			found.Value = found.Value.Conceal(func(string) bool { return true })
			outputs[name] = found
		}
	}
}
