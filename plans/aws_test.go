//go:build servers

package plans_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/plugin"
)

// The changes from outside are applies in a second folder, on a copy of the state.
func TestDriftOnAWS(t *testing.T) {
	t.Parallel()
	own := command.Host{Dir: testenv.Case(t, "aws-account"), Env: testenv.Env(t, testenv.AWS(t)), Engine: testenv.Terraform.Path(t), Broker: &plugin.Broker{Apply: true}}
	must := func(result *command.Result, err error) *command.Result {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	plan := func(args arguments.Plan) *command.Result {
		t.Helper()
		return must(command.Plan{Host: own, Args: args}.Run(t.Context()))
	}
	typesOf := func(findings []plans.Finding) (types []string) {
		for _, f := range findings {
			kind, _, _ := strings.Cut(f.Address, ".")
			types = append(types, kind)
		}
		slices.Sort(types)
		return slices.Compact(types)
	}

	t.Log("Right after an apply there is no drift, though the engine reports some.")
	created := must(command.Apply{Host: own, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())).Plan.Classify(plans.Noise{}).Changes
	for _, args := range []arguments.Plan{{}, {Operation: arguments.Operation{RefreshOnly: true}}} {
		if result := plan(args); result.Verdict != plans.VerdictClean || len(typesOf(result.Noise)) < 9 || len(typesOf(created)) < 25 {
			t.Fatalf("the verdict is %s, with drift %v and noise %v", result.Verdict, result.Drift, result.Noise)
		}
	}

	t.Log("Nor is there any after the configuration drops a route.")
	oneRoute := arguments.Vars{arguments.Value("destinations", []string{"0.0.0.0/0"})}
	must(command.Apply{Host: own, Args: arguments.Apply{AutoApprove: true, Vars: oneRoute}}.Run(t.Context()))
	if result := plan(arguments.Plan{Vars: oneRoute}); result.Verdict != plans.VerdictClean {
		t.Fatalf("the verdict is %s, with drift %v", result.Verdict, result.Drift)
	}

	t.Log("Somebody changes configured values, and adds a route and a rule that are much like the configuration's own.")
	outside := own
	outside.Dir = t.TempDir()
	for _, name := range []string{"main.tf", "terraform.tfstate"} {
		text, err := os.ReadFile(filepath.Join(own.Dir, name))
		if err != nil {
			t.Fatal(err)
		}
		testenv.Write(t, outside.Dir, name, strings.NewReplacer("ignore_changes = [tags]", "", "[80, 8080]", "[80]").Replace(string(text)))
	}
	testenv.Write(t, outside.Dir, "by-hand.tf", `
		resource "aws_security_group_rule" "ssh" {
		  security_group_id = aws_security_group.web.id
		  type              = "ingress"
		  protocol          = "tcp"
		  from_port         = 22
		  to_port           = 22
		  cidr_blocks       = ["0.0.0.0/0"]
		}`)
	intruder := arguments.Apply{AutoApprove: true, Vars: arguments.Vars{arguments.Text("owner", "intruder"), arguments.Value("destinations", []string{"0.0.0.0/0", "198.51.100.0/24"})}}
	must(command.Apply{Host: outside, Args: intruder}.Run(t.Context()))
	want := map[string]string{
		"aws_launch_template.web": "description", "aws_secretsmanager_secret.web": "description", "aws_ssm_parameter.owner": "insecure_value",
		"aws_security_group.inline": "ingress", "aws_security_group.web": "ingress tags.Owner", "aws_route_table.main": "route.1.cidr_block tags.Owner",
	}
	for _, tagged := range []string{
		"aws_vpc.main", "aws_subnet.main", "aws_internet_gateway.main", "aws_network_acl.main", "aws_instance.web", "aws_eip.web", "aws_iam_role.web",
		"aws_iam_policy.logs", "aws_iam_user.deploy", "aws_sns_topic.alerts", "aws_cloudwatch_log_group.web", "aws_ecr_repository.web", "aws_dynamodb_table.sessions",
	} {
		want[tagged] = "tags.Owner"
	}
	for _, args := range []arguments.Plan{{Vars: oneRoute}, {Vars: oneRoute, Operation: arguments.Operation{RefreshOnly: true}}} {
		got := map[string][]string{}
		for _, f := range plan(args).Drift {
			got[f.Address] = f.Attributes
		}
		for address, attributes := range want {
			for attribute := range strings.FieldsSeq(attributes) {
				if !slices.Contains(got[address], attribute) {
					t.Errorf("refresh-only %t: the drift of %s is in %v, and not in %s", args.Operation.RefreshOnly, address, got[address], attribute)
				}
			}
		}
		if len(got) != len(want) {
			t.Errorf("the drift is %v", got)
		}
	}

	t.Log("Somebody deletes everything.")
	must(command.Destroy{Host: outside, Args: intruder}.Run(t.Context()))
	// The emulator answers for a missing network ACL with the error of a route table, which fails the refresh.
	testenv.Terraform.Run(t, own.Dir, own.Env, "state", "rm", "aws_network_acl.main", "aws_network_acl_rule.https")
	created = slices.DeleteFunc(created, func(f plans.Finding) bool { return strings.HasPrefix(f.Address, "aws_network_acl") })
	deleted := slices.DeleteFunc(plan(arguments.Plan{Vars: oneRoute}).Drift, func(f plans.Finding) bool { return f.Action != plans.Delete })
	if diff := cmp.Diff(typesOf(created), typesOf(deleted)); diff != "" {
		t.Error(diff)
	}
}
