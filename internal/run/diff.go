package run

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/views"
)

// diffFile names the journal's file for the diff of the next plan, when so many have been announced.
func diffFile(announced int) string { return fmt.Sprintf("diff-%d.txt", announced+1) }

// diff is the engine's own rendering of a plan. The engine is asked once, and only for a view that wants it.
type diff struct {
	// driver shares nothing that changes, since it is used from other goroutines.
	driver  *driver
	command engine.Command
	file    string

	rendered, masked sync.Once
	output           engine.Output
	err              error
	text             string
}

func newDiff(d *driver, plan *planfile.Lazy) *diff {
	own := d.withoutInit()
	own.providers = d.providers.silent()
	command := d.Show(arguments.Show{View: arguments.View{ShowSensitive: d.showSensitive}}, plan)
	return &diff{driver: own, command: command, file: diffFile(d.record.Plans())}
}

func (f *diff) render(ctx context.Context) {
	f.rendered.Do(func() { f.output, f.err = f.driver.call(ctx, f.command) })
}

// renderAhead starts the engine now. Masking waits for load, since reading the plan may find more secrets.
func (f *diff) renderAhead(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var rendering sync.WaitGroup
	rendering.Go(func() { f.render(ctx) })
	f.driver.atEnd(func() {
		cancel()
		rendering.Wait()
	})
}

// load is the function by which views get the diff.
func (f *diff) load(ctx context.Context) (string, error) {
	d := f.driver
	f.masked.Do(func() {
		defer d.record.ExcuseView()()
		f.render(ctx)
		if f.err != nil {
			return
		}
		f.text = d.record.Secrets.Text(string(f.output.Stdout))
		f.output = engine.Output{}
		if d.journal != nil && !d.showSensitive {
			_ = d.journal.Write(f.file, []byte(f.text)) // a replay can do without
		}
	})
	if f.err != nil {
		return "", views.ErrNoDiff
	}
	return f.text, nil
}

// recordedDiff is diff.load for a replay.
func recordedDiff(j *journal.Journal, announced int) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		text, err := os.ReadFile(j.Path(diffFile(announced)))
		if err != nil {
			return "", views.ErrNoDiff
		}
		return string(text), nil
	}
}
