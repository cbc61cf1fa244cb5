// Package approve has ready rules for the Approve field of command.Apply. Each
// declines with a reason, and [All] joins them to each other and to a host's own.
package approve

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// All asks the approvers in order, and stops at the first that does not approve.
// So put a person last. With no approvers it declines.
func All(approvers ...command.Approver) command.Approver {
	return func(ctx context.Context, plan *plans.Plan) (bool, error) {
		for _, approver := range approvers {
			approved, err := approver(ctx, plan)
			if err != nil || !approved {
				return false, err
			}
		}
		return len(approvers) > 0, nil
	}
}

// NoDestroys declines a plan that deletes or replaces an object.
func NoDestroys() command.Approver {
	return func(_ context.Context, plan *plans.Plan) (bool, error) {
		return declineAny(plan, "The plan destroys", func(c plans.Change) bool {
			return c.Action == plans.Delete || c.Action == plans.Replace
		})
	}
}

// Protect declines a plan that updates, replaces, deletes, forgets or moves an
// object at one of the addresses, or that invokes an action there or for an object
// there. Creating one is allowed. The address of a resource covers its instances,
// and that of a module all that is in it. An address that does not parse fails the
// run. One that names nothing in the state or the plan declines it, since it may be mistyped.
func Protect(addresses ...string) command.Approver {
	return func(_ context.Context, plan *plans.Plan) (bool, error) {
		var protected []state.Address
		for _, text := range addresses {
			address, err := parseAddress(text)
			if err != nil {
				return false, diags.Failure(&diags.InvalidArgumentsError{}, "Invalid protected address", err.Error())
			}
			protected = append(protected, address)
		}
		covered := func(text string) bool {
			address, err := parseAddress(text)
			// What cannot be read cannot be shown to be unprotected.
			return text != "" && (err != nil || slices.ContainsFunc(protected, func(p state.Address) bool { return p.Contains(address) }))
		}
		for _, action := range plan.Actions {
			if covered(action.Address) || covered(action.Trigger) {
				return false, command.Decline("The plan invokes " + action.Address + " on what is protected.")
			}
		}
		approved, err := declineAny(plan, "The plan changes what is protected:", func(c plans.Change) bool {
			harmless := c.Action == plans.Create || c.Action == plans.Read || c.Action == plans.NoOp
			return covered(c.PreviousAddress) || !harmless && covered(c.Address)
		})
		if !approved {
			return false, err
		}
		return declineUnknown(plan, addresses, protected)
	}
}

// actionStep finds the word by which an action's address differs from a resource's.
var actionStep = regexp.MustCompile(`(^|[\w\]]\.)action\.([\w-]+\.[\w-]+(?:\[.*\])?)$`)

// parseAddress reads an action's address as that of a resource of a type that no provider has.
func parseAddress(text string) (state.Address, error) {
	address, err := state.ParseAddress(text)
	if err != nil {
		return state.ParseAddress(actionStep.ReplaceAllString(text, "${1}action--$2"))
	}
	return address, nil
}

// declineUnknown approves unless one of the protected addresses names nothing.
func declineUnknown(plan *plans.Plan, texts []string, protected []state.Address) (bool, error) {
	present, known := plan.StateAddresses()
	for _, c := range plan.Changes {
		present = append(present, c.Address)
	}
	for i, p := range protected {
		named := slices.ContainsFunc(present, func(text string) bool {
			address, err := state.ParseAddress(text)
			return err == nil && p.Contains(address)
		})
		// An action is in a plan only when it is invoked.
		if known && !named && !strings.HasPrefix(p.Type, "action--") {
			return false, command.Decline(fmt.Sprintf("%s is protected, and names nothing in the state or the plan. Check its spelling.", texts[i]))
		}
	}
	return true, nil
}

// AtMost declines a plan that changes more than n instances. A replacement, an
// import, a move and an invoked action count once each; reads and outputs do not count.
func AtMost(n int) command.Approver {
	return func(_ context.Context, plan *plans.Plan) (bool, error) {
		count := len(plan.Invocations)
		for _, c := range plan.Changes {
			if c.Action != plans.Read {
				count++
			}
		}
		if count > n {
			return false, command.Decline(fmt.Sprintf("The plan has %d changes, and at most %d are allowed.", count, n))
		}
		return true, nil
	}
}

// declineAny approves unless a change is refused. The reason names the first few that are.
func declineAny(plan *plans.Plan, words string, refused func(plans.Change) bool) (bool, error) {
	const mostNamed = 10
	var addresses []string
	for _, c := range plan.Changes {
		if refused(c) {
			addresses = append(addresses, c.Address)
		}
	}
	if addresses == nil {
		return true, nil
	}
	if more := len(addresses) - mostNamed; more > 0 {
		addresses = append(addresses[:mostNamed], fmt.Sprintf("and %d more", more))
	}
	return false, command.Decline(words + " " + strings.Join(addresses, ", ") + ".")
}
