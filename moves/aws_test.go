//go:build servers

package moves_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/moves"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/plugin"
)

// account is a root that tfrun has applied on an emulator of its own, with the real AWS provider.
type account struct {
	project
	broker *plugin.Broker
}

func onAWS(t *testing.T, e testenv.Engine, dir string) account {
	t.Helper()
	a := account{project{t, e, dir, testenv.Env(t, testenv.AWS(t))}, &plugin.Broker{Apply: true}}
	a.apply(dir)
	return a
}

func (a account) hostIn(dir string) command.Host {
	host := a.host()
	host.Dir = dir
	host.Broker = a.broker
	return host
}

func (a account) apply(dir string) *command.Result {
	a.t.Helper()
	result, err := command.Apply{Host: a.hostIn(dir), Args: arguments.Apply{AutoApprove: true}}.Run(a.t.Context())
	if err != nil {
		a.t.Fatal(err)
	}
	return result
}

// moves also returns how many plans the engine made.
func (a account) moves(args moves.Args) (*moves.Result, int) {
	a.t.Helper()
	host := a.hostIn(a.dir)
	host.Engine = a.e.Wrapper(a.t, `echo " $* " >>"$0.log"`)
	result, err := moves.Find{Host: host, Args: args}.Run(a.t.Context())
	if err != nil {
		a.t.Fatal(err)
	}
	log, _ := os.ReadFile(host.Engine + ".log")
	return result, strings.Count(string(log), " -out=")
}

func (a account) read(name string) string {
	a.t.Helper()
	text, err := os.ReadFile(filepath.Join(a.dir, name))
	if err != nil {
		a.t.Fatal(err)
	}
	return string(text)
}

// awsCases holds the objects of several refactorings, with verbs for what differs before and after.
const awsCases = `
resource "aws_cloudwatch_log_group" "audit" {
  %s
  name = "/audit/${%s}"
  lifecycle {
    prevent_destroy = true
  }
}

module "team" {
  source = "./team"
  %s
  name = %s
}

# The image has drifted from the configuration, and the Name tag says that it is the same template.
resource "aws_launch_template" "%s" {
  image_id = "%s"
  tags     = { Name = "web" }
  lifecycle {
    ignore_changes = [image_id, tag_specifications]
  }
}

# The engine would accept any parameter here.
resource "aws_ssm_parameter" "%[7]s" {
  name           = "/%[7]s"
  type           = "String"
  insecure_value = "x"
  lifecycle {
    ignore_changes = all
  }
}
`

func TestMovesOnAWS(t *testing.T) {
	t.Parallel()
	dir := testenv.Case(t, "aws-renames")
	testenv.Write(t, dir, "team/main.tf", `
		variable "name" {}
		resource "aws_sns_topic" "this" { name = var.name }
		resource "aws_eip" "this" { domain = "vpc" }`)
	before := fmt.Sprintf(awsCases, "count = 2", `["eu", "us"][count.index]`, "count = 3", `["red", "green", "blue"][count.index]`, "old", "ami-11111111", "retired")
	testenv.Write(t, dir, "cases.tf", before)
	a := onAWS(t, testenv.Terraform, dir)
	original := a.read("main.tf")

	t.Log("Six resources are renamed, and nothing else changes.")
	a.write("main.tf", strings.ReplaceAll(original, "old", "new"))
	result, _ := a.moves(moves.Args{})
	var want []string
	for _, kind := range []string{"cloudwatch_log_group", "dynamodb_table", "ecr_repository", "instance", "subnet", "vpc"} {
		want = append(want, fmt.Sprintf("aws_%s.old aws_%[1]s.new", kind))
	}
	expect(t, result, true, want...)

	t.Log("Protected objects and modules go from count to for_each. The green team leaves, and a pink one comes.")
	a.write("main.tf", original)
	a.write("cases.tf", fmt.Sprintf(awsCases, `for_each = toset(["eu", "us"])`, "each.key", `for_each = toset(["blue", "pink", "red"])`, "each.key", "new", "ami-22222222", "fresh"))
	result, _ = a.moves(moves.Args{Write: true})
	expect(t, result, false,
		`aws_cloudwatch_log_group.audit[0] aws_cloudwatch_log_group.audit["eu"]`, `aws_cloudwatch_log_group.audit[1] aws_cloudwatch_log_group.audit["us"]`,
		`aws_launch_template.old aws_launch_template.new`,
		`module.team[0].aws_eip.this module.team["red"].aws_eip.this`, `module.team[0].aws_sns_topic.this module.team["red"].aws_sns_topic.this`,
		`module.team[2].aws_eip.this module.team["blue"].aws_eip.this`, `module.team[2].aws_sns_topic.this module.team["blue"].aws_sns_topic.this`)
	if len(result.Guesses) != 1 || result.Guesses[0].Address.String() != "aws_ssm_parameter.retired" || !slices.Contains(result.Guesses[0].Candidates[0].Differs, "name") {
		t.Errorf("the guesses are %v", result.Guesses)
	}
	if len(result.Ambiguous) != 1 || result.Ambiguous[0].Address.String() != "module.team[1].aws_eip.this" {
		t.Errorf("the ambiguous are %v", result.Ambiguous)
	}
	if strings.Count(result.Blocks, "moved {") != 5 || !strings.Contains(a.read("cases.tf"), "prevent_destroy = true") {
		t.Errorf("the blocks are\n%s", result.Blocks)
	}
	a.plans("3 to add, 0 to change, 3 to destroy")
}

func TestAModuleOfAHundredObjectsOnAWS(t *testing.T) {
	t.Parallel()
	a := onAWS(t, testenv.OpenTofu, testenv.Case(t, "aws-vpc-module"))
	if result, err := (command.Plan{Host: a.hostIn(a.dir)}).Run(t.Context()); err != nil || result.Verdict != plans.VerdictClean {
		t.Fatalf("after the apply: %v, %v", result.Drift, err)
	}
	original := a.read("main.tf")

	t.Log("The call is renamed.")
	renamed := strings.Replace(original, `module "vpc"`, `module "network"`, 1)
	a.write("main.tf", renamed)
	result, planned := a.moves(moves.Args{})
	if result.Blocks != "moved {\n  from = module.vpc\n  to   = module.network\n}\n" || len(result.Moves) != 103 || !result.Verified || planned < 2 || planned > 4 {
		t.Errorf("%d moves in %d plans, verified: %t\n%s", len(result.Moves), planned, result.Verified, result.Blocks)
	}

	t.Log("The module goes to a root of its own.")
	network := testenv.Case(t, "aws-vpc-module")
	testenv.Write(t, network, "main.tf", renamed)
	header, _, _ := strings.Cut(original, `module "vpc"`)
	a.write("main.tf", header)
	split, err := moves.Split{Host: a.hostIn(a.dir), Args: moves.SplitArgs{Destination: network, MoveState: true, AutoApprove: true}}.Run(t.Context())
	if err != nil || len(split.Moves) != 103 {
		t.Fatalf("%d moves: %v", len(split.Moves), err)
	}
	a.plans("No changes.")
	a.dir = network
	a.plans("No changes.")
}

func TestSplitByBlocksOnAWS(t *testing.T) {
	t.Parallel()
	const provider = `
		provider "aws" {
		  region     = "us-east-1"
		  access_key = "testing"
		  secret_key = "testing"
		}`
	const network = `
		resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
		resource "aws_subnet" "a" {
		  vpc_id     = aws_vpc.main.id
		  cidr_block = "10.0.1.0/24"
		}
		resource "aws_internet_gateway" "main" { vpc_id = aws_vpc.main.id }
		resource "aws_route_table" "main" { vpc_id = aws_vpc.main.id }
		resource "aws_route" "out" {
		  route_table_id         = aws_route_table.main.id
		  destination_cidr_block = "0.0.0.0/0"
		  gateway_id             = aws_internet_gateway.main.id
		}
		resource "aws_route_table_association" "a" {
		  subnet_id      = aws_subnet.a.id
		  route_table_id = aws_route_table.main.id
		}
		resource "aws_network_acl" "main" { vpc_id = aws_vpc.main.id }
		resource "aws_network_acl_rule" "all" {
		  network_acl_id = aws_network_acl.main.id
		  rule_number    = 100
		  protocol       = "-1"
		  rule_action    = "allow"
		  cidr_block     = "0.0.0.0/0"
		}
		resource "aws_iam_user" "flow" { name = "flow" }
		resource "aws_iam_policy" "flow" {
		  name   = "flow"
		  policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "logs:*", Resource = "*" }] })
		}
		resource "aws_iam_user_policy_attachment" "flow" {
		  user       = aws_iam_user.flow.name
		  policy_arn = aws_iam_policy.flow.arn
		}`
	const logs = `
		resource "aws_cloudwatch_log_group" "of" {
		  for_each = toset([%s])
		  name     = each.key
		  lifecycle { prevent_destroy = true }
		}`
	a := onAWS(t, testenv.Terraform, testenv.Dir(t, provider+network+fmt.Sprintf(logs, `"app", "flows"`)))
	a.write("main.tf", provider+fmt.Sprintf(logs, `"app"`))
	destination := testenv.Dir(t, provider+network+fmt.Sprintf(logs, `"flows"`))
	result, err := moves.Split{Host: a.hostIn(a.dir), Args: moves.SplitArgs{Destination: destination, Write: true}}.Run(t.Context())
	if err != nil || !result.Verified || len(result.Moves) != 12 || result.Source.File != "removed.tf" || result.Destination.File != "imports.tf" {
		t.Fatalf("%+v\n%v", result.SplitReport, err)
	}
	if got := a.apply(destination).Planned; got != (plans.Summary{Import: 12}) {
		t.Errorf("the destination did %+v", got)
	}
	if got := a.apply(a.dir).Planned; got != (plans.Summary{Forget: 12, Move: 1}) {
		t.Errorf("the source did %+v", got)
	}
}
