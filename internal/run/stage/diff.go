package stage

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/views"
)

// diffFile names the journal's file for the diff of the next plan, when so many have been announced.
func diffFile(announced int) string { return fmt.Sprintf("diff-%d.txt", announced+1) }

// diff is the engine's own rendering of a plan. The engine is asked once, and only for a view that wants it.
type diff struct {
	// show is called from other goroutines.
	show   func(context.Context) (engine.Output, error)
	record *report.Recorder
	// journal is nil unless it is to keep the text, in this file.
	journal *journal.Journal
	file    string

	rendered, masked sync.Once
	output           engine.Output
	err              error
	text             string
}

// newDiff takes the plan's file as shown, or a slim one.
func (r Reader) newDiff(planned Planned, shown *planfile.Lazy) *diff {
	steps, folder := r.Steps.Aside(), planned.Folder.WithoutInit()
	options := arguments.Show{View: arguments.View{ShowSensitive: r.Display.ShowSensitive}}
	f := &diff{record: r.Record, file: diffFile(r.Record.Plans())}
	f.show = func(ctx context.Context) (engine.Output, error) {
		out, err := step.Succeed(ctx, steps, folder, folder.Show(options, shown))
		if err != nil && shown != planned.File {
			return step.Succeed(ctx, steps, folder, folder.Show(options, planned.File))
		}
		return out, err
	}
	if !r.Display.ShowSensitive {
		f.journal = r.Journal
	}
	return f
}

func (f *diff) render(ctx context.Context) {
	f.rendered.Do(func() { f.output, f.err = f.show(ctx) })
}

// renderAhead starts the engine now. Masking waits for load, since reading the plan may find more secrets.
func (f *diff) renderAhead(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var rendering sync.WaitGroup
	rendering.Go(func() { f.render(ctx) })
	return func() {
		cancel()
		rendering.Wait()
	}

}

// load is the function by which views get the diff.
func (f *diff) load(ctx context.Context) (string, error) {
	f.masked.Do(func() {
		defer f.record.ExcuseView()()
		f.render(ctx)
		if f.err != nil {
			return
		}
		f.text = f.record.Secrets.Text(string(f.output.Stdout))
		f.output = engine.Output{}
		if f.journal != nil {
			_ = f.journal.Write(f.file, []byte(f.text)) // a replay can do without
		}
	})
	if f.err != nil {
		return "", views.ErrNoDiff
	}
	return f.text, nil
}

// RecordedDiff gives views the diff of a replayed plan, when so many have been announced before it.
func RecordedDiff(j *journal.Journal, announced int) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		text, err := os.ReadFile(j.Path(diffFile(announced)))
		if err != nil {
			return "", views.ErrNoDiff
		}
		return string(text), nil
	}
}
