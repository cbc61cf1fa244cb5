package tfruntest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tfrun-sdk/tfrun/internal/sys/lines"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
	"github.com/tfrun-sdk/tfrun/views"
)

// NewRecorder returns a view that writes one run to w, for [Replay]. Unlike the
// JSON view it keeps [views.StepStarted] and [views.PlanReady], so the recording
// has the plan's values, with the sensitive ones masked.
func NewRecorder(w io.Writer) views.View {
	return views.Func(func(_ context.Context, event views.Event) error {
		_, err := fmt.Fprintf(w, "%s\n", views.Marshal(event))
		return err
	})
}

// Replay gives the view each event of one recorded run, without pauses, and
// returns the run's result. No recording has the engine's diff, so
// [views.PlanReady.Diff] gives [views.ErrNoDiff].
//
// The error is the view's first, or says what is wrong with the recording. A run
// that failed is no error here: see [views.Result.Err]. A line may have 256 MiB.
func Replay(ctx context.Context, recording io.Reader, view views.View) (views.Result, error) {
	var result views.Result
	opened := false
	scanner := bufio.NewScanner(textfile.NewReader(recording))
	scanner.Buffer(nil, lines.MaxLength)
	for number := 1; scanner.Scan(); number++ {
		if len(bytes.TrimSpace(scanner.Bytes())) == 0 {
			continue
		}
		event := views.Unmarshal(scanner.Bytes())
		_, opens := event.(views.Version)
		switch {
		case ctx.Err() != nil:
			return result, ctx.Err()
		case !opened && !opens:
			return result, fmt.Errorf("line %d is not the version message that opens a run; record one with -json", number)
		case opened && opens || result.Status != "":
			return result, fmt.Errorf("line %d is not part of the first run; a recording holds one", number)
		}
		opened = true
		if e, ok := event.(views.Finished); ok {
			result = e.Result
		}
		if err := views.Multi(view).Render(ctx, event); err != nil {
			return result, fmt.Errorf("the view failed on line %d: %w", number, err)
		}
	}
	if err := scanner.Err(); err != nil {
		return result, fmt.Errorf("reading the recording: %w", err)
	}
	if result.Status == "" {
		return result, errors.New("the recording has no result; it was cut short, or was not made by tfrun")
	}
	return result, nil
}
