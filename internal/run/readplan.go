package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// planDocument has the engine read a plan file, and returns its JSON.
func planDocument(ctx context.Context, d *driver, plan *planfile.Lazy) ([]byte, error) {
	out, err := d.call(ctx, d.Show(arguments.Show{View: arguments.View{JSON: true}}, plan))
	return out.Document(), err
}

// readPlan reads the plan that the run has made, and announces it.
func readPlan(ctx context.Context, d *driver, plan *planfile.Lazy) error {
	diff := newDiff(d, plan)
	if view, ok := d.host.View.(views.DiffView); ok && view.ShowsDiff() && showIsLight(d) {
		diff.renderAhead(ctx)
	}
	document, err := planDocument(ctx, d, plan)
	if err != nil {
		return err
	}
	return announcePlan(ctx, d, plan, document, diff, false)
}

// readPlanBeside is readPlan for an apply that has begun, which nothing that goes
// wrong here may fail. Its stream waits in its file, so the events keep their order.
func readPlanBeside(ctx context.Context, d *driver, plan *planfile.Lazy) {
	if err := readPlan(context.WithoutCancel(ctx), d.withoutInit(), plan); err != nil {
		d.record.Warn("The plan could not be read", fmt.Sprintf("It is being applied, but the result lacks its values. The cause: %s", err))
	}
}

// showIsLight reports whether the engine can read the plan that it has just made
// without starting a provider, whose memory a running apply might need.
func showIsLight(d *driver) bool {
	noProviders := d.project.LocksErr == nil && len(d.project.Locks) == 0
	brokered := d.providers.brokerInUse() && d.checkpoint.Step.Hosted && d.providers.told == nil
	return noProviders || brokered
}

func announcePlan(ctx context.Context, d *driver, plan *planfile.Lazy, document []byte, diff *diff, saved bool) error {
	parsed, err := plans.Parse(document)
	if err != nil {
		return err
	}
	file, err := plan.Read()
	if err != nil {
		return err
	}
	parsed.Unchecked = max(d.unchecked, file.Note.Unchecked)
	header := plans.Header(planfile.HeaderOf[plans.Mode](file))
	header.Errored = header.Errored || parsed.Header.Errored // which an encrypted file does not tell
	if !file.Readable && len(parsed.Drift) > 0 && listsNoChanges(document) {
		header.Mode = plans.RefreshOnly // any other plan lists even the objects that stay as they are
	}
	parsed.Header = header
	parsed.StateVersion = file.StateVersion()
	parsed.OutputTypes = file.OutputTypes()
	parsed.Noise = d.noise
	isEdit := func(f plans.Finding) bool { return f.Action == plans.Update }
	if d.host.OtherStates != nil && len(parsed.Drift) > 0 && slices.ContainsFunc(parsed.Classify(plans.Noise{}).Drift, isEdit) {
		parsed.ExpectDriftFrom(d.host.OtherStates(ctx))
	}
	countLostDynamicBlocks(parsed.Drift, d.project.Tree)
	if !d.record.Secrets.Empty() {
		d.record.Secrets.Add(formerSecrets(parsed, d.project.Tree, d.record.Secrets)...)
	}
	// Like a saved plan, one on a service has been shown already: by its log.
	d.record.PlanReady(parsed, saved || file.Remote, diff.load)
	return nil
}

// listsNoChanges reports whether a plan's JSON has no entry for any object, changed or not.
func listsNoChanges(document []byte) bool {
	plan, err := planjson.Decode(document)
	return err == nil && len(plan.ResourceChanges) == 0
}
