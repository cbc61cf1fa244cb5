package all

import (
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

func isFailedLookUp(d diags.Diagnostic) bool {
	address, err := state.ParseAddress(d.Address)
	return d.Severity == diags.SeverityError && err == nil && !address.IsModule() && address.Mode == state.Data
}

// deferIfWaiting ends a root as deferred if only data sources have failed, and an earlier root may yet make what they look for.
func (u *unit) deferIfWaiting(result views.Result) bool {
	problems := slices.Clone(result.Diagnostics)
	note := ""
	for i, d := range problems {
		if isFailedLookUp(d) {
			problems[i].Severity = diags.SeverityWarning
			note = "It cannot be planned before the roots that it follows are applied: " + d.Address + " fails now."
		}
	}
	if !u.followsPlan || note == "" || problems.HasErrors() {
		return false
	}
	u.endDeferred(problems, note)
	return true
}

// deferAfterLender ends a root as deferred if it takes the outputs of one that is.
func (u *unit) deferAfterLender(byName map[string]*unit) bool {
	for _, name := range u.Lenders() {
		if byName[name].outcome.Status == views.Deferred {
			u.announceStart("plan", false)
			u.endDeferred(nil, "It takes outputs of "+name+", which is deferred.")
			return true
		}
	}
	return false
}

func (u *unit) endDeferred(warnings diags.Diagnostics, note string) {
	u.plan = nil
	u.outcome.Plan = nil
	u.outcome.Result = new(resultOf("plan", nil, warnings))
	u.outcome.Status = views.Deferred
	u.outcome.Provisional = false
	u.outcome.NeedsApproval = true
	u.outcome.Note = note
	u.announce()
}
