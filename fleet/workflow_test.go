package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/views"
)

// These tests need days to pass, or hundreds of roots, so they run the workflows
// on Temporal's simulated clock.
func simulation() *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(quiet)
	return suite.NewTestWorkflowEnvironment()
}

func simulateRoot(t *testing.T, env *testsuite.TestWorkflowEnvironment, options Options, planned outcome) (result Result, plans, applies int) {
	t.Helper()
	env.RegisterActivityWithOptions(func(context.Context, planTask) (outcome, error) { plans++; return planned, nil }, activity.RegisterOptions{Name: planActivity})
	env.RegisterActivityWithOptions(func(context.Context, applyTask) (outcome, error) {
		applies++
		return outcome{Status: views.Succeeded}, nil
	}, activity.RegisterOptions{Name: applyActivity})
	env.RegisterActivityWithOptions(func(context.Context) error { return nil }, activity.RegisterOptions{Name: discardActivity})
	env.ExecuteWorkflow(runRoot, job{Root: Root{Dir: "/a"}, Options: options.withDefaults()})
	if err := env.GetWorkflowResult(&result); err != nil && !detailsOf(err, &result) {
		t.Fatal(err)
	}
	return result, plans, applies
}

func TestApprovalCanTakeDays(t *testing.T) {
	const day = 24 * time.Hour
	for timeout, want := range map[time.Duration]Phase{0: Applied, 50 * day: Applied, 7 * day: Declined} {
		env := simulation()
		env.RegisterDelayedCallback(func() { env.SignalWorkflow(DecisionSignal, Decision{PlanID: "p", Approve: true}) }, 40*day)
		result, plans, applies := simulateRoot(t, env, Options{ApprovalTimeout: timeout}, outcome{Status: views.Succeeded, Changed: true, Plan: &Plan{ID: "p"}})
		if result.Phase != want || plans != 1 || (applies == 1) != (want == Applied) {
			t.Errorf("with a timeout of %s: %d plans, %d applies, %+v", timeout, plans, applies, result)
		}
	}
}

func TestKindDecidesRetries(t *testing.T) {
	for kind, limits := range map[diags.Kind][2]int{
		diags.KindStateLocked:     {100, 250},
		diags.KindProviderInstall: {maxTries, maxTries},
		diags.KindInvalidConfig:   {1, 1},
		diags.KindEngineKilled:    {1, 1},
		diags.KindUnknown:         {1, 1},
	} {
		result, plans, applies := simulateRoot(t, simulation(), Options{LockTimeout: 7 * 24 * time.Hour}, outcome{Status: views.Failed, Kind: kind})
		if result.Phase != Failed || result.ErrorKind != kind || result.Err() == nil || plans < limits[0] || plans > limits[1] || applies > 0 {
			t.Errorf("%s: %d plans, %d applies, %+v", kind, plans, applies, result)
		}
	}
}

func simulateRollout(t *testing.T, request Request, child func(workflow.Context, job) (Result, error)) (report Report) {
	t.Helper()
	env := simulation()
	env.SetTestTimeout(time.Minute)
	env.RegisterWorkflowWithOptions(child, workflow.RegisterOptions{Name: rootWorkflow})
	env.ExecuteWorkflow(rollout, request)
	if err := env.GetWorkflowResult(&report); err != nil {
		t.Fatal(err)
	}
	return report
}

func TestOrderAndCapOnRandomGraphs(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		request := Request{Concurrency: 1 + random.IntN(4), Options: Options{Operation: []Operation{Apply, Destroy}[seed%2]}}
		// before holds every root that must end first, however indirectly.
		before, fails := map[string][]string{}, map[string]bool{}
		var ancestors [][]int
		for i := range 20 {
			root := Root{Dir: fmt.Sprint("/", i), ReadOnly: i > 0 && random.IntN(6) == 0}
			var own []int
			for j := range i {
				if random.IntN(8) == 0 {
					root.DependsOn, own = append(root.DependsOn, fmt.Sprint("/", j)), append(append(own, j), ancestors[j]...)
				}
			}
			for _, j := range own {
				first, second := request.Roots[j], root
				if request.Options.Operation == Destroy {
					first, second = second, first
				}
				if !first.ReadOnly {
					before[second.Dir] = append(before[second.Dir], first.Dir)
				}
			}
			request.Roots, ancestors, fails[root.Dir] = append(request.Roots, root), append(ancestors, own), random.IntN(10) == 0
		}
		random.Shuffle(len(request.Roots), func(i, j int) { request.Roots[i], request.Roots[j] = request.Roots[j], request.Roots[i] })

		ended, running, most := map[string]bool{}, 0, 0
		report := simulateRollout(t, request, func(ctx workflow.Context, j job) (Result, error) {
			name := j.Root.Dir
			if j.Root.ReadOnly || slices.ContainsFunc(before[name], func(other string) bool { return !ended[other] }) {
				t.Errorf("seed %d: %s began out of turn", seed, name)
			}
			running++
			most = max(most, running)
			err := workflow.Sleep(ctx, time.Duration(1+random.IntN(100))*time.Second)
			running--
			ended[name] = true
			return Result{Status: Status{Root: name, Phase: map[bool]Phase{true: Failed, false: Applied}[fails[name]]}}, err
		})
		if most > request.Concurrency || most < min(request.Concurrency, 2) {
			t.Errorf("seed %d: %d ran at once under a cap of %d", seed, most, request.Concurrency)
		}
		for _, status := range report.Roots {
			if blocked := slices.ContainsFunc(before[status.Root], func(other string) bool { return fails[other] }); blocked != (status.Phase == Skipped) || blocked == ended[status.Root] {
				t.Errorf("seed %d: %+v", seed, status)
			}
		}
	}
}

func TestLargestReportFitsAPayload(t *testing.T) {
	root := Root{Dir: strings.Repeat("d", maxNameBytes)}
	status := notStarted(root, Failed, strings.Repeat("x", maxSummaryBytes))
	status.RunID, status.Commit, status.Machine = strings.Repeat("r", 36), strings.Repeat("c", 40), strings.Repeat("m", 70)
	status.Changes.Add, status.ErrorKind = 1000, diags.KindResourceFailed
	report := newReport(slices.Repeat([]Root{root}, maxRoots), slices.Repeat([]Status{status}, maxRoots))
	if text, _ := json.Marshal(report); len(report.Roots) != maxRoots || len(text) > 2<<20 {
		t.Errorf("%d roots take %d bytes", len(report.Roots), len(text))
	}
}

func TestOutcomeIsBounded(t *testing.T) {
	var problems diags.Diagnostics
	failed := &diags.ResourceFailedError{Addresses: slices.Repeat([]string{"a.b"}, 100_000)}
	for i := range 1000 {
		problems.Warn(fmt.Sprint("warning ", i), strings.Repeat("é", 10_000))
	}
	problems.Fail(failed, "the error", "")
	out := outcomeOf(views.NewResult("apply", problems), nil)
	if text, _ := json.Marshal(out); len(text) > 128<<10 || out.Kind != diags.KindResourceFailed || out.reason() != "the error" {
		t.Errorf("%d bytes, of kind %s, because of %q", len(text), out.Kind, out.reason())
	}
}
