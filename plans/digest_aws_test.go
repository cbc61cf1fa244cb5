//go:build servers

package plans_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestDigestOnAWS(t *testing.T) {
	t.Parallel()
	testenv.NotShort(t)
	emulator := testenv.AWS(t)
	testenv.Each(t, testenv.FullOr(testenv.Both, testenv.OpenTofu), func(t *testing.T, e testenv.Engine) {
		host := command.Host{Dir: testenv.Case(t, "aws-review"), Env: testenv.Env(t, emulator, "TF_VAR_team="+e.Name), Engine: e.Path(t), Broker: &plugin.Broker{Apply: true}}
		if _, err := (command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}).Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		result, err := command.Plan{Host: host, Args: arguments.Plan{Vars: arguments.Vars{arguments.Value("release", 2)}}}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		text := views.DigestText(result.Plan.Digest(), false)
		for _, want := range []string{
			`forced by cidr_block: "10.0.0.0/16" -> "10.1.0.0/16"`,
			"-/+ replace 3 aws_subnet.private",
			`because aws_vpc.moving is replaced (main.tf:`,
			`policy.Statement[1].Effect: "Deny" -> "Allow"`,
			"~ update 6 objects of 4 types",
			`tags.CostCenter: "cc-100" -> "cc-200"`,
			"! update aws_iam_policy.access, an exception",
		} {
			if !strings.Contains(text, want) {
				t.Errorf("the digest lacks %s:\n%s", want, text)
			}
		}
		// One rule among four is inserted.
		rules := result.Plan.Explain("aws_security_group.web").Groups[0].Edits
		rules = slices.DeleteFunc(rules, func(e plans.Edit) bool { return e.Kind == plans.Respelled })
		if len(rules) != 1 || !strings.Contains(rules[0].String(), `"from_port":22`) {
			t.Errorf("the rules have the edits %v", rules)
		}
		// The provider copies the sensitive tag to tags_all, and leaves its mark behind.
		password, _ := result.Plan.Outputs[0].After.Reveal()
		whole := views.DigestText(result.Plan.Explain("aws_sqs_queue.hinted"), true)
		if len(password.String()) < 10 || strings.Contains(whole, strings.Trim(password.String(), `"`)) || !strings.Contains(whole, "tags_all.Hint") {
			t.Errorf("with the password %s, the queue has\n%s", password, whole)
		}
	})
}
