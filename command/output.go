package command

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Output reads the outputs in the current state.
type Output struct {
	Host Host
	Args arguments.Output
}

func (c Output) prepare(ctx context.Context, r *run) bool {
	return r.report(c.Args.Validate()...) && r.prepare(ctx, setup{flags: c.Args.Flags(), vars: c.Args.Vars, statePath: c.Args.State.Path})
}

// Run fills the result's Outputs: all of them, or the one that Args.Name names.
func (c Output) Run(ctx context.Context) (*Result, error) {
	return inspect(ctx, c.Host, "output", func(ctx context.Context, r *run) {
		if !c.prepare(ctx, r) {
			return
		}
		out, ok := r.askReady(ctx, "state", "", r.withVariables("output", append([]string{"-json"}, engine.Args(c.Args.State.Flags(), "output")...)...))
		document, err := r.succeed(out, nil)
		var outputs plans.Outputs
		if !ok || !r.check(err) || !r.check(json.Unmarshal(jsonPart(document), &outputs)) {
			return
		}
		if name := c.Args.Name; name != "" {
			if _, ok := outputs[name]; !ok {
				r.fail(&diags.InvalidArgumentsError{}, fmt.Sprintf("Output %q not found", name),
					fmt.Sprintf("The state has %q. A new output appears after the next apply.", slices.Sorted(maps.Keys(outputs))))
				return
			}
			outputs = plans.Outputs{name: outputs[name]}
		}
		r.result.Outputs = r.conceal(outputs)
	})
}

// Print writes what the engine's own command prints for Args. That has the
// sensitive values under View.JSON, and for an output that is named.
func (c Output) Print(ctx context.Context, w io.Writer) (*Result, error) {
	return inspect(ctx, c.Host, "output", func(ctx context.Context, r *run) {
		if !c.prepare(ctx, r) {
			return
		}
		args := append(engine.Args(c.Args.Flags(), "output"), "-no-color")
		switch {
		case c.Args.View.JSON:
			args = append(args, "-json")
		case c.Args.Raw:
			args = append(args, "-raw")
		}
		if c.Args.Name != "" {
			args = append(args, "--", c.Args.Name)
		}
		r.print(ctx, w, "state", "", r.withVariables("output", args...), func(text string) string {
			switch {
			case c.Args.View.JSON || c.Args.Raw:
				return text
			case c.Args.Name == "":
				text = r.secrets.Text(text)
			}
			return safetext.Terminal(text)
		})
	})
}

// print copies a short call's stdout through a filter.
func (r *run) print(ctx context.Context, w io.Writer, step, planFile string, args []string, filter func(string) string) {
	out, ok := r.askReady(ctx, step, planFile, args)
	stdout, err := r.succeed(out, nil)
	if !ok || !r.check(err) {
		return
	}
	_ = r.pump.Flush(ctx, r.patience()) // so that the view's lines come first
	_, err = io.WriteString(w, filter(string(stdout)))
	r.check(err)
}
