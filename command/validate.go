package command

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/safetext"
)

// Validate checks a configuration without touching its backend or its
// infrastructure. The result's diagnostics say what is wrong.
type Validate struct {
	Host Host
	Args arguments.Validate
}

// Run validates, after installing modules and providers if the folder needs them.
func (c Validate) Run(ctx context.Context) (*Result, error) {
	return inspect(ctx, c.Host, "validate", func(ctx context.Context, r *run) { c.validate(ctx, r) })
}

// Print validates, and writes the engine's own JSON document of the outcome. If
// the run fails before the engine can make one, it writes one of the same shape.
func (c Validate) Print(ctx context.Context, w io.Writer) (*Result, error) {
	return inspect(ctx, c.Host, "validate", func(ctx context.Context, r *run) {
		document := c.validate(ctx, r)
		if !json.Valid(document) {
			document = validationDocument(r.conclusion().Diagnostics)
		}
		_, err := io.WriteString(w, safetext.Terminal(strings.TrimSpace(string(r.secrets.Message(document))))+"\n")
		r.check(err)
	})
}

func (c Validate) validate(ctx context.Context, r *run) (document []byte) {
	options := arguments.Init{NoBackend: true, TestDirectory: c.Args.TestDirectory}
	if !r.report(c.Args.Validate()...) || !r.prepare(ctx, setup{flags: c.Args.Flags(), vars: c.Args.Vars, init: options, lenient: true}) {
		return nil
	}
	out, ok := r.askReady(ctx, "validate", "", r.withVariables("validate", append([]string{"-json"}, engine.Args(c.Args.Flags(), "validate")...)...))
	if !ok {
		return nil
	}
	problems := validationOf(out).Diagnostics
	if _ = r.classify(problems, engine.Failure{}, out.Code, string(out.Stderr)); r.report(problems...) {
		_, err := r.succeed(out, nil)
		r.check(err)
	}
	return jsonPart(out.Stdout)
}

func validationDocument(problems diags.Diagnostics) []byte {
	counts := map[diags.Severity]int{}
	for _, d := range problems {
		counts[d.Severity]++
	}
	return jsontree.Marshal(map[string]any{
		"format_version": "1.0",
		"valid":          !problems.HasErrors(),
		"error_count":    counts[diags.SeverityError],
		"warning_count":  counts[diags.SeverityWarning],
		"diagnostics":    append(diags.Diagnostics{}, problems...),
	})
}

type validation struct{ Diagnostics diags.Diagnostics }

// validationOf reads the stdout of `validate -json`, and finds nothing in any other.
func validationOf(out engine.Output) (v validation) {
	_ = json.Unmarshal(jsonPart(out.Stdout), &v)
	return v
}
