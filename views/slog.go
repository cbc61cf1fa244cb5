package views

import (
	"context"
	"log/slog"

	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

// NewSlog returns a view that logs each event, with its type and its main fields
// as attributes. Steps, refreshes and reminders of running work are at debug level.
func NewSlog(logger *slog.Logger) View {
	return Func(func(ctx context.Context, event Event) error {
		meta := event.Header()
		var level slog.Level
		if level.UnmarshalText([]byte(meta.Level)) != nil {
			level = slog.LevelDebug
		}
		attrs := []slog.Attr{slog.String("type", meta.Type)}
		text := func(key, value string) {
			if value != "" {
				attrs = append(attrs, slog.String(key, safetext.Line(value)))
			}
		}
		text("root", meta.Root)
		switch e := event.(type) {
		case RootFinished:
			text("status", string(e.Result.Status))
			if e.Result.Status == Failed {
				level = slog.LevelError
			}
		case Version:
			text("run_id", e.RunID)
		case StepStarted, StepFinished, PlanReady:
			level = slog.LevelDebug
		case Diagnostic:
			text("detail", e.Diagnostic.Detail)
			text("address", e.Diagnostic.Address)
			if r := e.Diagnostic.Range; r != nil {
				text("source", r.String())
			}
		case PlannedChange:
			text("address", e.Resource.Address)
			text("action", string(e.Action))
		case Progress:
			text("address", e.Resource.Address)
			text("action", string(e.Action))
			text("id", e.ID)
			if e.Phase == PhaseRefresh || e.Phase == PhaseApply && e.Stage == StageProgress {
				level = slog.LevelDebug
			}
		case Finished:
			text("run_id", e.Result.RunID)
			text("status", string(e.Result.Status))
			text("decline_reason", e.Result.DeclineReason)
			text("error_kind", string(e.Result.ErrorKind))
			if e.Result.Status == Failed {
				level = slog.LevelError
			}
		}
		logger.LogAttrs(ctx, level, safetext.Line(meta.Message), attrs...)
		return nil
	})
}
