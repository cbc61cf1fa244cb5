package stage

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/project/causes"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// Reader has the engine read a plan's file, and announces the plan.
type Reader struct {
	Steps  step.Runner
	Record *report.Recorder
	// Journal keeps the diff. It may be nil.
	Journal *journal.Journal
	Display step.Display
	// View is asked whether it shows the diff. OtherStates is command.Host's. Both may be nil.
	View        views.View
	OtherStates func(context.Context) []*state.State
	// Rewrite is command.Plan's, and InputCauses is command.Host's.
	Rewrite     func(document []byte) ([]byte, error)
	InputCauses map[string][]plans.Cause
	// NoDocument is command.Host's NoPlanDocument.
	NoDocument bool
	// AtEnd runs a function when the run has ended.
	AtEnd func(func())
}

// Read reads the plan that the run has made.
func (r Reader) Read(ctx context.Context, planned Planned) (Planned, error) {
	slim := r.slim(planned)
	diff := r.newDiff(planned, slim.forDiff)
	if r.Rewrite != nil {
		diff.show = func(context.Context) (engine.Output, error) { return engine.Output{}, views.ErrNoDiff }
	}
	if view, ok := r.View.(views.DiffView); ok && view.ShowsDiff() && planned.Light {
		r.AtEnd(diff.renderAhead(ctx))
	}
	document, err := r.document(ctx, planned, slim.forJSON)
	if err == nil && r.Rewrite != nil {
		document.text, err = r.Rewrite(document.text)
	}
	if err != nil {
		return planned, err
	}
	return r.announce(ctx, planned, document, diff, false)
}

// Beside returns the function that reads the plan of an apply that has begun, which nothing that goes wrong here may fail.
func (r Reader) Beside(planned Planned) func(context.Context) {
	planned.Folder = planned.Folder.WithoutInit()
	return func(ctx context.Context) {
		_, err := r.Read(context.WithoutCancel(ctx), planned)
		if err != nil { // a Ctrl-C in the instant that the engine starts reaches it too
			_, err = r.Read(context.WithoutCancel(ctx), planned)
		}
		if err != nil {
			r.Record.Warn("The plan could not be read", fmt.Sprintf("It is being applied, but the result lacks its values. The cause: %s", err))
		}
	}
}

func (r Reader) announce(ctx context.Context, planned Planned, document document, diff *diff, saved bool) (Planned, error) {
	planned.Folder = planned.Folder.Current()
	parsed, err := plans.Parse(document.text)
	if err != nil {
		return planned, err
	}
	file, err := planned.File.Read()
	if err != nil {
		return planned, err
	}
	parsed.Unchecked = max(planned.Unchecked, file.Note.Unchecked)
	header := plans.Header(planfile.HeaderOf[plans.Mode](file))
	header.Errored = header.Errored || parsed.Header.Errored // which an encrypted file does not tell
	if !file.Readable && len(parsed.Drift) > 0 && listsNoChanges(document.text) {
		header.Mode = plans.RefreshOnly // any other plan lists even the objects that stay as they are
	}
	parsed.Header = header
	parsed.StateVersion = file.StateVersion()
	parsed.OutputTypes = file.OutputTypes()
	parsed.Noise = r.Display.Noise
	isEdit := func(f plans.Finding) bool { return f.Action == plans.Update }
	if r.OtherStates != nil && len(parsed.Drift) > 0 && slices.ContainsFunc(parsed.Classify(plans.Noise{}).Drift, isEdit) {
		parsed.ExpectDriftFrom(r.OtherStates(ctx))
	}
	countLostDynamicBlocks(parsed.Drift, planned.Folder.Project.Tree)
	if parsed.HasChanges() {
		causes.Trace(parsed, configurationOf(file, saved, planned.Folder.Project.Tree), r.InputCauses)
	}
	if !r.Record.Secrets.Empty() {
		r.Record.Secrets.Add(formerSecrets(parsed, planned.Folder.Project.Tree, r.Record.Secrets)...)
	}
	if r.NoDocument {
		document.whole = func() []byte { return nil }
	}
	parsed.KeepDocument(document.whole)
	// Like a saved plan, one on a service has been shown already: by its log.
	r.Record.PlanReady(parsed, saved || file.Remote, diff.load)
	planned.Plan = parsed
	planned.Changed = planned.Changed || parsed.HasChanges()
	return planned, nil
}

// configurationOf prefers a saved plan's own, since the folder's may have changed.
func configurationOf(file *planfile.File, saved bool, folder *config.Tree) *config.Tree {
	if saved && file.Readable {
		if sources, err := file.AllSources(); err == nil {
			return config.TreeOfPlan(sources)
		}
	}
	return folder
}

// listsNoChanges reports whether a plan's JSON has no entry for any object, changed or not.
func listsNoChanges(document []byte) bool {
	plan, err := planjson.Decode(document)
	return err == nil && len(plan.ResourceChanges) == 0
}

// countLostDynamicBlocks makes it drift that a list has lost an element, if a
// dynamic block sets that list. A plan's JSON does not show dynamic blocks, so
// from it alone the element is taken for another resource's.
func countLostDynamicBlocks(drift []plans.Change, tree *config.Tree) {
	length := func(object plans.Value, name string) int {
		var list []any
		revealed, _ := object.Get(name).Reveal()
		_ = revealed.Decode(&list) // anything else has no elements
		return len(list)
	}
	for i, c := range drift {
		address, _ := state.ParseAddress(c.Address)
		drift[i].Expected = slices.DeleteFunc(c.Expected, func(name string) bool {
			return tree.HasDynamicBlock(address.Type, address.Name, name) && length(c.After, name) < length(c.Before, name)
		})
	}
}

// AllowUnread forgives the failure to read a plan that is kept on a service. The
// engine makes and applies one for members who may not read it.
func (r Reader) AllowUnread(planned Planned, err error) error {
	if file, _ := planned.File.Read(); err == nil || file == nil || !file.Remote {
		return err
	}
	r.Record.Log("The service did not hand over the plan's values, which only a workspace's admins may read.")
	return nil
}
