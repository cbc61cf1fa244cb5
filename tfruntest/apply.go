package tfruntest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Options says what [Apply] applies.
type Options struct {
	// Host.Dir is the configuration to copy. Cwd and RunsDir are not used, nor are
	// TF_DATA_DIR and TF_WORKSPACE, since they belong to the original folder.
	Host command.Host
	// Vars go to the apply, to later plans and to the destroy.
	Vars arguments.Vars
}

// Deployment is a configuration that a test has applied.
type Deployment struct {
	// Host runs further commands in the copy.
	Host command.Host
	// Vars are those of later plans and of the destroy. A test that applies other
	// values through Host sets them here too.
	Vars   arguments.Vars
	Result *command.Result
}

// Apply applies a copy of the configuration, and ends the test if that fails.
// Whatever it created, if only in part, is destroyed at clean-up. If the destroy
// fails the test fails too, and the copy is kept, since it has the only state.
//
// The copy starts with an empty local state, whatever backend or state file the
// original has. A plan that imports is refused, since the destroy would remove
// objects that the test did not make. The providers and their credentials are real.
func Apply(t testing.TB, options Options) *Deployment {
	t.Helper()
	scratch, err := os.MkdirTemp("", "tfruntest-") //nolint:usetesting // it must outlast a destroy that fails
	if err != nil {
		t.Fatal(err)
	}
	d := &Deployment{Vars: options.Vars}
	needsDestroy := false
	t.Cleanup(func() {
		t.Helper()
		if needsDestroy {
			// The test's own context has ended by now.
			_, err := command.Destroy{Host: d.Host, Args: arguments.Apply{AutoApprove: true, Vars: d.Vars}}.Run(context.Background())
			if err != nil {
				t.Errorf("The destroy failed, so objects may be left. Their configuration and state are kept in %s\n%v", d.Host.Dir, err)
				return
			}
		}
		if err := os.RemoveAll(scratch); err != nil {
			t.Error(err)
		}
	})
	d.Host, err = isolate(t.Context(), options.Host, scratch)
	if err != nil {
		t.Fatalf("The configuration cannot be copied: %v", err)
	}

	approve := func(_ context.Context, plan *plans.Plan) (bool, error) {
		if imports := plan.Imports(); len(imports) > 0 {
			return false, fmt.Errorf("the plan imports %s, which the test's clean-up would destroy; test a configuration that has no import block", imports[0].Address)
		}
		needsDestroy = true
		return true, nil
	}
	d.Result, err = command.Apply{Host: d.Host, Args: arguments.Apply{Vars: d.Vars}, Approve: approve}.Run(t.Context())
	if err != nil {
		t.Fatalf("The apply failed: %v", err)
	}
	needsDestroy = true // an empty plan is not put to the approver, and the test may go on to apply more
	return d
}

// AssertEmptyPlan plans again, and fails the test if anything would change, if
// only an output. The failure names each change, and shows no value.
func (d *Deployment) AssertEmptyPlan(t testing.TB) {
	t.Helper()
	result, err := command.Plan{Host: d.Host, Args: arguments.Plan{Vars: d.Vars}}.Run(t.Context())
	if err != nil {
		t.Fatalf("The second plan failed: %v", err)
	}
	if !result.Changed {
		return
	}
	var list strings.Builder
	found := result.Plan.Classify(plans.Noise{})
	for _, change := range append(found.Changes, found.Cosmetic...) {
		fmt.Fprintf(&list, "\n  %s %s", change.Action, change.Address)
		if len(change.Attributes) > 0 {
			fmt.Fprintf(&list, " (%s)", strings.Join(change.Attributes, ", "))
		}
	}
	t.Errorf("The second plan is not empty:%s", safetext.Terminal(list.String()))
}
