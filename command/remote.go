package command

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Even under -json, the engine relays a remote service's log as text for people.
var (
	remoteStart     = regexp.MustCompile(`^Running (plan|apply) in `)
	remotePlanned   = regexp.MustCompile(`(\d+) to (add|change|destroy|import|forget|invoke)\b`)
	remoteCount     = regexp.MustCompile(`^(Apply|Destroy) complete! `)
	remoteOperation = regexp.MustCompile(`^((?:[^\s"]|"(?:[^"\\]|\\.)*")+)(?: \(deposed object \w+\))?: ` +
		`(Creat|Modif|Destr)(?:\w*ing\.\.\.|(\w+ complete after \S+))(?: \[(?:\w+=(.*))?\])?$`)
)

// readRemoteLog fills the result from one masked line of that log. The line
// itself is the only event, so that no view shows the count or the outputs twice.
func (r *run) readRemoteLog(out *outcome, text string) {
	result, operation := &r.result, remoteOperation.FindStringSubmatch(text)
	switch {
	case out.remote == nil:
		if remoteStart.MatchString(text) {
			// An interrupted engine exits with 0 once it has stopped following the run.
			out.remote, out.shortfall = map[string]plans.Action{}, true
		}
	case strings.HasPrefix(text, "No changes. "):
		out.concluded = true
	case strings.HasPrefix(text, "Plan: "), text == "Changes to Outputs:":
		result.Changed, out.concluded = true, out.step == "plan"
		p := &result.Planned
		counts := map[string]*int{"add": &p.Add, "change": &p.Change, "destroy": &p.Remove, "import": &p.Import, "forget": &p.Forget, "invoke": &p.Invoke}
		for _, count := range remotePlanned.FindAllStringSubmatch(text, -1) {
			*counts[count[2]], _ = strconv.Atoi(count[1])
		}
	case remoteCount.MatchString(text):
		// A service applies only a plan that has changes.
		result.Changed, out.concluded, out.shortfall = true, true, false
	case operation != nil:
		address, action := operation[1], map[string]plans.Action{"Creat": plans.Create, "Modif": plans.Update, "Destr": plans.Delete}[operation[2]]
		if out.remote[address] = action; operation[3] != "" {
			delete(out.remote, address)
			result.Completed = append(result.Completed, views.Operation{Address: address, Action: action, ID: operation[4]})
		}
	}
}

// concludeRemoteApply adds what the engine's exit status does not tell.
func (r *run) concludeRemoteApply(out *outcome) {
	if out.remote == nil {
		return
	}
	for _, d := range out.problems {
		if address := r.secrets.Address(d.Address); d.Severity == diags.SeverityError && out.remote[address] != "" {
			r.result.Failed = append(r.result.Failed, views.Operation{Address: address, Action: out.remote[address]})
			delete(out.remote, address)
		}
	}
	switch {
	case out.concluded:
	case out.cancelled():
		out.problems.Warn("The remote run may go on", "The engine has stopped following it. See in the service whether it was cancelled.")
	case out.succeeded() && r.result.Changed:
		out.problems.Fail(nil, "The remote service did not apply the plan",
			"The plan has changes, and the run's log has no finished apply. See in the service whether the run was discarded, or is still waiting.")
	}
}
