//go:build servers

package all_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestDriftAcrossRootsOnAWS(t *testing.T) {
	t.Parallel()
	const provider = `provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "test"
  secret_key                  = "test"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
`
	rule := func(port int) string {
		return provider + fmt.Sprintf(`
data "aws_security_group" "web" { name = "web" }
resource "aws_security_group_rule" "it" {
  security_group_id = data.aws_security_group.web.id
  type              = "ingress"
  protocol          = "tcp"
  from_port         = %d
  to_port           = %[1]d
  cidr_blocks       = ["0.0.0.0/0"]
}
`, port)
	}
	host := hostWith(t, testenv.OpenTofu, "-- network/main.tf --\n"+provider+"resource \"aws_security_group\" \"web\" { name = \"web\" }\n"+
		"-- app/main.tf --\n"+rule(443)+"-- app/tfrun.json --\n"+`{"version": 1, "depends_on": ["../network"]}`)
	host.Env = append(host.Env, testenv.AWS(t))
	host.Broker = &plugin.Broker{Apply: true}
	applyAll(t, host)
	check := func(want int, dirs ...string) string {
		t.Helper()
		var text strings.Builder
		for _, refreshOnly := range []bool{true, false} {
			plan := all.Plan{Host: host, Args: all.PlanArgs{DetailedExitCode: true, Options: all.Options{RefreshOnly: refreshOnly}}}
			plan.Args.Dirs = dirs
			plan.Host.View = views.NewHuman(&text)
			if result, err := plan.Run(t.Context()); err != nil || result.ExitCode != want {
				t.Fatalf("the exit code is %d, want %d: %v\n%s", result.ExitCode, want, err, &text)
			}
		}
		return text.String()
	}
	check(0, "network")

	byHand := host
	byHand.Dir = testenv.Dir(t, rule(22))
	applyAll(t, byHand)
	if text := check(2); !regexp.MustCompile(`ingress\[\d\]: \+ .*"from_port":22`).MatchString(text) {
		t.Errorf("the open port is not shown in:\n%s", text)
	}
}
