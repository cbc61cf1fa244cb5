package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// killedDiagnostic says what an engine that could not save state has left behind.
func (r *run) killedDiagnostic(ctx context.Context, out *outcome) diags.Diagnostic {
	cause := &diags.EngineKilledError{Unrecorded: []diags.Unrecorded{}, InFlight: []string{}}
	d := diags.Diagnostic{Severity: diags.SeverityError, Summary: "The engine was killed", Cause: cause}
	if out.exit.Forced {
		d.Summary = "The engine was forced to stop"
	}
	var detail strings.Builder
	if out.step != "apply" {
		fmt.Fprintf(&detail, "It was in its %s step, which changes no infrastructure.\n", out.step)
	} else {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		saved, err := r.readState(ctx)
		if err != nil {
			fmt.Fprintf(&detail, "The state cannot be read (%s), so everything that the run created is listed.\n", err)
		}
		cause.Unrecorded = append(cause.Unrecorded, unrecorded(r.result.Completed, saved, r.secrets.Address)...)
		cause.InFlight = append(cause.InFlight, slices.Sorted(maps.Keys(out.unfinished))...)
		describeLoss(&detail, cause)
	}
	if r.journal != nil && !r.Step.Unlocked {
		fmt.Fprintf(&detail, "If the state is still locked, `tfrun recover -unlock %s` releases this run's lock.", r.journal.ID)
	}
	if tail := strings.TrimSpace(engine.Tail(out.stderr)); tail != "" {
		detail.WriteString("\n\nIts last words:\n" + tail)
	}
	d.Detail = strings.TrimSpace(detail.String())
	return d
}

func describeLoss(w *strings.Builder, loss *diags.EngineKilledError) {
	if len(loss.Unrecorded) == 0 {
		w.WriteString("Everything that it reported as created is in the state.\n\n")
	} else {
		w.WriteString("These were created, but are missing from the state. Import them before the next apply, or it will create them again:\n\n")
	}
	for _, object := range loss.Unrecorded {
		if object.ImportBlock == "" {
			fmt.Fprintf(w, "# %s reported no id\n", object.Address)
		}
		w.WriteString(object.ImportBlock + "\n")
	}
	if len(loss.InFlight) > 0 {
		fmt.Fprintf(w, "These were under way, and may or may not have taken effect: %s.\n\n", strings.Join(loss.InFlight, ", "))
	}
}

// readState returns an empty state before the first apply.
func (r *run) readState(ctx context.Context) (*state.State, error) {
	text, err := r.pullState(ctx)
	if err != nil {
		return &state.State{}, err
	}
	return parseState(jsonPart(text))
}

func parseState(text []byte) (*state.State, error) {
	s, err := state.Read(bytes.NewReader(text))
	if errors.Is(err, state.ErrEmpty) {
		return &state.State{}, nil
	} else if err != nil {
		return &state.State{}, err
	}
	return s, nil
}

// unrecorded lists the created objects that the state lacks, or has only an older object of.
func unrecorded(completed []views.Operation, saved *state.State, mask func(address string) string) (missing []diags.Unrecorded) {
	ids := map[string]string{}
	for _, instance := range saved.Instances() {
		if instance.Deposed == "" {
			ids[mask(instance.Address.String())] = instanceID(instance)
		}
	}
	for _, done := range completed {
		id, present := ids[done.Address]
		sameObject := id == "" || done.ID == "" || id == done.ID || strings.Contains(done.ID, plans.Masked)
		if done.Action != plans.Create && done.Action != plans.Replace || present && sameObject {
			continue
		}
		object := diags.Unrecorded{Address: done.Address, ID: done.ID}
		if done.ID != "" {
			object.ImportBlock = fmt.Sprintf("import {\n  to = %s\n  id = %s\n}\n", done.Address, hclwrite.TokensForValue(cty.StringVal(done.ID)).Bytes())
		}
		missing = append(missing, object)
	}
	return missing
}

func instanceID(instance *state.Instance) string {
	var attributes struct{ ID string }
	_ = instance.Attributes.Decode(&attributes) // without an id, the address alone decides
	return attributes.ID
}
