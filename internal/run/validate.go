package run

import (
	"context"
	"encoding/json"
	"io"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// Validate checks the configuration. Unless w is nil, it writes there the engine's
// JSON document, or one of the same shape if the engine made none.
func Validate(ctx context.Context, host Host, args arguments.Validate, w io.Writer) (*report.Result, error) {
	return inspect(ctx, host, "validate", nil, func(s *session) error {
		document, err := validate(ctx, s, args)
		if w == nil {
			return err
		}
		s.record.Fail(err) // the document needs it masked
		if !json.Valid(document) {
			document = engine.ValidationDocument(s.record.Problems().Folded().Sorted())
		}
		_, err = io.WriteString(w, safetext.Terminal(strings.TrimSpace(string(s.record.Secrets.Message(document))))+"\n")
		return err
	})
}

func validate(ctx context.Context, s *session, args arguments.Validate) (document []byte, err error) {
	if err := s.record.Check(args.Validate()); err != nil {
		return nil, err
	}
	options := arguments.Init{NoBackend: true, Vars: args.Vars, TestDirectory: args.TestDirectory}
	p, err := s.prepare(ctx, prepare.Wants{Flags: args.Flags(), Init: options, Lenient: true, WithTests: true, ReadsVariables: engine.EarlyVariables})
	if err != nil {
		return nil, err
	}
	out, err := s.steps.Call(ctx, p.Folder, p.Validate(args))
	if err != nil {
		return nil, err
	}
	if err := s.record.Check(out.Validation(p.Place())); err != nil {
		return out.Document(), err
	}
	if err := out.Err(p.Place()); err != nil || len(args.Vars)+len(s.host.Vars) == 0 || p.Variables == nil {
		return out.Document(), err
	}
	if err := checkValues(ctx, s.record, p); err != nil {
		return nil, err
	}
	return out.Document(), nil
}
