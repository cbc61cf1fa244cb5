package all

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/roots"
)

// rootPlan is what an apply must know of one root's plan. Its JSON form is part of a folder of saved plans.
type rootPlan struct {
	// File is the name of the plan's file. It is empty for a plan that can only be looked at.
	File string `json:"file,omitempty"`
	// Changed says that the plan has changes. Changes is a hash of those, the code and the state's version, so
	// an approval holds for no plan that is made after another apply. A provisional plan has no hash.
	Changed bool   `json:"changed"`
	Changes string `json:"changes,omitempty"`
	// Expected is set for a provisional plan that may be approved.
	Expected *expected `json:"expected,omitempty"`
	// Inputs is [loan.digests].
	Inputs map[string]string `json:"inputs,omitempty"`
	// ReadsData says that the root has data sources, which may see what other roots change.
	ReadsData bool `json:"reads_data,omitempty"`

	// dir has the file. basis is as in [expected], and document is the plan's JSON while it may have to be compared with one.
	dir, basis string
	document   *planjson.Document
	// approved is set by an approver, or by giving the folder. isFresh says that
	// the plan was made after the roots before it were applied.
	approved, isFresh bool
}

// plan is the body of [Plan].
func plan(ctx context.Context, s *session, args PlanArgs) error {
	if err := args.Validate().Err(); err != nil {
		return err
	}
	if err := openToPlan(ctx, s, args.Filter); err != nil {
		return err
	}
	s.revision = s.selection.Revision(ctx)
	if args.OutDir == "" {
		planAll(ctx, s, "")
		return nil
	}
	dir := files.Resolve(s.host.Dir, args.OutDir)
	if err := clearPlanDir(dir); err != nil {
		return err
	}
	planAll(ctx, s, dir)
	if ctx.Err() != nil {
		return diags.Failure(ctx.Err(), "The plans were not saved", "The command was cancelled.")
	}
	return writeIndex(s, dir)
}

// openToPlan selects the roots, and refuses those that lack a secret.
func openToPlan(ctx context.Context, s *session, filter roots.Filter) (err error) {
	if err := s.open(ctx, filter); err != nil {
		return err
	}
	for _, u := range s.selected() {
		err = errors.Join(err, u.varsErr)
	}
	return err
}

// planAll plans every root that is not applied yet. It saves the plans in dir, unless that is empty.
func planAll(ctx context.Context, s *session, dir string) {
	order := roots.ByDependencies
	if s.destroy { // every root is planned with the outputs that exist now
		order = roots.Unordered
	}
	s.walk(ctx, order, func(u *unit) bool {
		if u.final {
			return false
		}
		if u.deferAfterLender(s.byName) {
			return true
		}
		l, err := borrow(ctx, s.lenders(), u.setup, !s.destroy)
		if err != nil {
			return endUnlessEmpty(ctx, s, u, "plan", err)
		}
		return planRoot(ctx, s, u, l, dir)
	})
}

// planRoot plans one root. Only a plan of the root's own folder, with real values, is saved.
func planRoot(ctx context.Context, s *session, u *unit, l *loan, dir string) bool {
	u.plan = nil
	u.guesses = l.guesses
	provisional := l.unknown != nil
	made := &rootPlan{Inputs: l.digests, dir: dir}
	second := planWithOtherGuesses(ctx, s, u, l)
	run, copied, err := planCommand(ctx, s, u, l)
	defer copied.remove(&s.sandboxes)
	if err != nil {
		return u.fail("plan", err)
	}
	if dir != "" && !provisional && copied == nil {
		made.File = keyOf(u.Root) + ".tfplan"
		run.Args.Out = filepath.Join(dir, made.File)
	}
	if dir != s.scratch.Path { // it may be applied in another checkout
		run.Args.Bundle = run.Args.Out
	}
	var text []byte
	var covered *expected
	if l.guesses.lenders != nil {
		run.Rewrite = func(document []byte) (shown []byte, err error) {
			text = document
			covered, shown, err = expect(guessedPlan{document, l.guesses}, second)
			return shown, err
		}
	}
	run.Host = u.begin(s, run.Host, "plan", provisional)
	result, err := run.Run(ctx)
	if err != nil && u.deferIfWaiting(result.Result) {
		return true
	}
	if dir == s.scratch.Path {
		result.PlanFile = ""
	}
	if text == nil && result.Plan != nil {
		text = result.Plan.ShortDocument()
	}
	note := provisionalNote(l, err)
	if copied != nil {
		result.RunID = "" // its journal goes with the stand-in
		note = strings.TrimSpace(note + " " + copied.doubtOf(result.Plan))
		provisional = note != ""
	}
	if provisional && covered == nil {
		covered, _, _ = expect(guessedPlan{text: text}, guessedPlan{}) // a plan that cannot be read covers nothing
	}
	u.outcome.NeedsApproval = err == nil && (covered == nil || covered.isOpen)
	if provisional && u.outcome.NeedsApproval {
		note += " Which objects change depends on that."
	}
	u.end(result, provisional, note)
	if err != nil {
		return false
	}
	made.Changed = result.Changed
	u.plan = made
	document, err := planjson.Decode(text)
	if err != nil { // a remote service has kept it to itself
		u.lends = unreadOutputs(ctx, u.setup, result.Changed)
		return true
	}
	if dir != "" {
		made.identify(document, covered, u.code(), stateVersion(ctx, u.setup, result.Plan))
	}
	made.ReadsData = readsData(document.Configuration.Root)
	u.lends = plannedOutputs(u.setup, result.Plan, document, covered)
	return true
}

// identify notes what an approval of the plan covers. covered is nil unless it is provisional.
func (p *rootPlan) identify(document *planjson.Document, covered *expected, code, stateVersion string) {
	p.basis = digest([]any{code, stateVersion})
	if covered != nil {
		covered.Basis = p.basis
		p.Expected = covered
		return
	}
	p.Changes = digest([]any{digestChanges(document), code, stateVersion})
	p.document = document
}

// planCommand gives the plan of a root with its loan: in a stand-in, if it reads states that are yet to be. Remove that even with an error.
func planCommand(ctx context.Context, s *session, u *unit, l *loan) (run command.Plan, copied *standIn, err error) {
	run = command.Plan{Host: l.host, Args: s.options.forPlan(s.destroy, l.vars)}
	run.Args.Backend = u.backend()
	if l.futureStates == nil {
		run.Host.NoPlanDocument = run.Host.NoPlanDocument && l.guesses.lenders == nil // plans with placeholders are compared whole
		return run, nil, nil
	}
	copied, err = makeStandIn(ctx, s, u, l)
	if err != nil {
		return run, copied, fmt.Errorf("making a private copy of %s: %w", u.Name, err)
	}
	run.Host = copied.host
	run.Host.NoPlanDocument = false
	return run, copied, nil
}

// planWithOtherGuesses plans a root that has placeholders with other ones, for nobody to see. If that fails, the result has no JSON.
func planWithOtherGuesses(ctx context.Context, s *session, u *unit, first *loan) (second guessedPlan) {
	if first.guesses.lenders == nil {
		return second
	}
	from := s.lenders()
	from.second = true
	l, err := borrow(ctx, from, u.setup, true)
	if err != nil {
		return second
	}
	run, copied, err := planCommand(ctx, s, u, l)
	defer copied.remove(&s.sandboxes)
	if err != nil {
		return second
	}
	run.Host.RunsDir = filepath.Join(s.scratch.Path, "runs-"+keyOf(u.Root))
	result, err := run.Run(ctx)
	if err != nil || result.Plan == nil {
		return second
	}
	return guessedPlan{result.Plan.Document(), l.guesses}
}

func provisionalNote(l *loan, planErr error) string {
	if l.unknown == nil {
		return ""
	}
	note := "Not known yet: " + strings.Join(slices.Compact(slices.Sorted(slices.Values(l.unknown))), ", ") + "."
	if planErr != nil {
		note += ` If a placeholder has the wrong form, give one under "placeholders" in that root's tfrun.json.`
	}
	return note
}

// unreadOutputs is for a plan that only a remote service can read. If it has changes, any output may be among them.
func unreadOutputs(ctx context.Context, root *setup, changed bool) *outputs {
	lent, err := readOutputs(ctx, root)
	if err != nil {
		return nil // a root that needs them reads the state, and fails
	}
	for name, o := range lent.ByName {
		o.Unsure = changed
		lent.ByName[name] = o
	}
	return lent
}

// digestChanges is the same for two plans that do the same.
func digestChanges(document *planjson.Document) string {
	changes := slices.DeleteFunc(slices.Clone(document.ResourceChanges), func(r planjson.Resource) bool {
		return doesNothing(r) || r.Type == engine.RemoteStateType
	})
	return digest([]any{changes, document.OutputChanges, document.ActionInvocations})
}

// readsData reports whether a module, or one that it calls, has a data source.
func readsData(module planjson.Module) bool {
	for _, resource := range module.Resources {
		if strings.HasPrefix(resource.Address, "data.") {
			return true
		}
	}
	for _, call := range module.Calls {
		if readsData(call.Module) {
			return true
		}
	}
	return false
}

// endUnlessEmpty ends a root with the error of its loan. But a root with an empty state needs no
// inputs to be destroyed, which lets a destroy be repeated when its lenders are gone.
func endUnlessEmpty(ctx context.Context, s *session, u *unit, operation string, loanErr error) bool {
	if !s.destroy || !errors.Is(loanErr, errNoOutput) {
		return u.fail(operation, loanErr)
	}
	current, err := u.state().Run(ctx)
	if err != nil || len(current.Instances())+len(current.Outputs) > 0 {
		return u.fail(operation, errors.Join(loanErr, err))
	}
	u.applied = true
	u.announceStart(operation, false)
	u.end(&command.Result{Result: resultOf(s.operation, nil, nil)}, false, "Its state is empty.")
	return true
}
