package engine

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// The backend types that tfrun treats specially. A cloud block counts as the type "cloud".
const (
	LocalBackend  = "local"
	RemoteBackend = "remote"
	CloudBackend  = "cloud"
)

// RunsRemotely reports whether a backend of the type may run the engine on a service.
func RunsRemotely(backend string) bool { return backend == RemoteBackend || backend == CloudBackend }

// Even under -json, the engine relays a remote service's log as text for people.
var (
	remoteStart     = regexp.MustCompile(`^Running (plan|apply) in `)
	remoteAddress   = regexp.MustCompile(`^https://([^/]+)/\S+/runs/(run-\S+)$`)
	remoteQuestion  = regexp.MustCompile(`^  (?:There is no undo\. )?Only '\w+' will be accepted to (\w+)\.$`)
	remotePrompt    = regexp.MustCompile(`^Do you (really )?want to |^  (Terraform|OpenTofu) will (perform|destroy) |^  Enter a value:`)
	remotePlanned   = regexp.MustCompile(`(\d+) to (add|change|destroy|import|forget|invoke)\b`)
	remoteCount     = regexp.MustCompile(`^(Apply|Destroy) complete! `)
	remoteOperation = regexp.MustCompile(`^((?:[^\s"]|"(?:[^"\\]|\\.)*")+)(?: \(deposed object \w+\))?: ` +
		`(Creat|Modif|Destr)(?:\w*ing\.\.\.|(\w+ complete after \S+))(?: \[(?:\w+=(.*))?\])?$`)
)

// RemoteRun is what a service's log told of a step. The log's lines are the only
// events, so that no view shows the count or the outputs twice.
type RemoteRun struct {
	// Host and ID name the run, once the log has.
	Host, ID          string
	Changed           bool
	Planned           plans.Summary
	Completed, Failed []views.Operation

	// running holds the operations that began and did not end.
	running map[string]plans.Action
	applied bool
}

// Question is something that the engine asks about a remote run. It is the verb of the engine's prompt.
type Question string

// The questions that tfrun may answer with yes.
const (
	AsksToApply  Question = "approve"
	AsksToCancel Question = "cancel"
)

// Answer is the line that answers a question.
func Answer(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

var (
	serviceRefusal = regexp.MustCompile(`^Custom parallelism values are currently not supported`)
	discarded      = regexp.MustCompile(`^(Apply|Destroy) discarded\.`)
)

// ProbeFoundService reports whether [Commands.ProbeService] was refused by a service.
func ProbeFoundService(problems diags.Diagnostics) bool { return anyMatches(serviceRefusal, problems) }

// Discarded reports whether the engine discarded a remote run, as it was told to.
func Discarded(problems diags.Diagnostics) bool { return anyMatches(discarded, problems) }

// readPrompt reports whether a line is part of a prompt, and passes its question on.
func (s *Stream) readPrompt(text string) bool {
	verb := remoteQuestion.FindStringSubmatch(text)
	if s.Ask == nil || s.outcome.Remote == nil || verb == nil {
		return s.Ask != nil && remotePrompt.MatchString(text)
	}
	question := Question(verb[1])
	if question == "confirm" { // the word for a destroy
		question = AsksToApply
	}
	s.Ask(question, s.outcome.Remote)
	return true
}

func (s *Stream) readRemoteLog(text string) {
	run := s.outcome.Remote
	operation := remoteOperation.FindStringSubmatch(text)
	switch {
	case run == nil:
		if remoteStart.MatchString(text) {
			s.outcome.Remote = &RemoteRun{running: map[string]plans.Action{}}
		}
	case run.ID == "" && remoteAddress.MatchString(text):
		address := remoteAddress.FindStringSubmatch(text)
		run.Host, run.ID = address[1], address[2]
	case strings.HasPrefix(text, "No changes. "):
		s.outcome.concluded = true
	case strings.HasPrefix(text, "Plan: "), text == "Changes to Outputs:":
		run.Changed = true
		s.outcome.concluded = s.Step == Plan
		p := &run.Planned
		counts := map[string]*int{"add": &p.Add, "change": &p.Change, "destroy": &p.Remove, "import": &p.Import, "forget": &p.Forget, "invoke": &p.Invoke}
		for _, count := range remotePlanned.FindAllStringSubmatch(text, -1) {
			*counts[count[2]], _ = strconv.Atoi(count[1])
		}
	case remoteCount.MatchString(text):
		run.Changed = true // a service applies only a plan that has changes
		run.applied = true
		s.outcome.concluded = true
	case operation != nil:
		address := operation[1]
		action := map[string]plans.Action{"Creat": plans.Create, "Modif": plans.Update, "Destr": plans.Delete}[operation[2]]
		run.running[address] = action
		if ended := operation[3] != ""; ended {
			delete(run.running, address)
			run.Completed = append(run.Completed, views.Operation{Address: address, Action: action, ID: operation[4]})
		}
	}
}

// ConcludeRemoteApply adds what the exit status does not tell of an apply on a
// service. hadChanges says whether its plan had any.
func (o *Outcome) ConcludeRemoteApply(hadChanges bool) {
	run := o.Remote
	for _, d := range o.Problems {
		if action := run.running[d.Address]; d.Severity == diags.SeverityError && action != "" {
			run.Failed = append(run.Failed, views.Operation{Address: d.Address, Action: action})
			delete(run.running, d.Address)
		}
	}
	switch {
	case o.concluded:
	case o.Cancelled():
		o.Problems.Warn("The remote run may go on", "The engine has stopped following it. See in the service whether it was cancelled.")
	case o.Succeeded() && (hadChanges || run.Changed):
		o.Problems.Fail(nil, "The remote service did not apply the plan",
			"The plan has changes, and the run's log has no finished apply. See in the service whether the run was discarded, or is still waiting.")
	}
}
