package approve_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/approve"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/plans"
)

func ExampleAll() {
	rules := approve.All(approve.AtMost(20), approve.NoDestroys())
	plan := &plans.Plan{Changes: []plans.Change{{Address: "aws_db_instance.main", Action: plans.Replace}}}
	fmt.Println(rules(context.Background(), plan))
	// Output: false the plan was not approved: The plan destroys aws_db_instance.main.
}

func TestRules(t *testing.T) {
	plan := &plans.Plan{Changes: []plans.Change{
		{Address: "a.created", Action: plans.Create},
		{Address: "data.a.read", Action: plans.Read},
		{Address: `module.db["x"].a.updated[0]`, Action: plans.Update},
		{Address: "a.new_name", PreviousAddress: "a.old_name", Action: plans.NoOp},
		{Address: "a.forgotten", Action: plans.Forget},
	}}
	never := func(context.Context, *plans.Plan) (bool, error) { panic("asked after a refusal") }
	for i, c := range []struct {
		rule command.Approver
		want string // empty for approval
	}{
		{approve.NoDestroys(), ""},
		{approve.AtMost(4), ""},
		{approve.AtMost(3), "has 4 changes"},
		{approve.Protect("a.created", "a.forgot", "module.d", `module.db["y"]`), ""},
		{approve.Protect("module.db"), `protected: module.db["x"].a.updated[0].`},
		{approve.Protect(`module.db["x"].a.updated`), "a.updated[0]"},
		{approve.Protect("a.old_name", "a.forgotten"), "a.new_name, a.forgotten."},
		{approve.Protect("not an address"), "Invalid protected address"},
		{approve.All(approve.NoDestroys(), approve.AtMost(9)), ""},
		{approve.All(approve.NoDestroys(), approve.AtMost(0), never), "at most 0"},
		{approve.All(), "<nil>"},
	} {
		approved, err := c.rule(t.Context(), plan)
		if approved != (c.want == "") || approved && err != nil || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%d: got %v, %v; want %q", i, approved, err, c.want)
		}
	}
}
