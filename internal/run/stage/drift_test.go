package stage

import (
	"fmt"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
)

func TestALostDynamicBlockIsDrift(t *testing.T) {
	dir := testenv.Dir(t, `
resource "aws_security_group" "inline" {
  dynamic "ingress" {
    for_each = [22, 80]
    content { from_port = ingress.value }
  }
  lifecycle { ignore_changes = [ingress] }
}
resource "aws_security_group" "apart" {}`)
	tree, _ := config.LoadTree(dir, dir, false)
	change := func(address, after string) plans.Change {
		before := `{"ingress": [{"from_port": 22}, {"from_port": 80}]}`
		return plans.Change{Address: address, Before: plans.NewValue([]byte(before), false), After: plans.NewValue([]byte(after), false), Expected: []string{"ingress"}}
	}
	drift := []plans.Change{
		change("aws_security_group.inline[0]", `{"ingress": [{"from_port": 22}]}`),
		change("aws_security_group.inline[1]", `{"ingress": [{"from_port": 80}, {"from_port": 22}]}`),
		change("aws_security_group.apart", `{"ingress": []}`),
	}
	countLostDynamicBlocks(drift, tree)
	if got := fmt.Sprint(drift[0].Expected, drift[1].Expected, drift[2].Expected); got != "[] [ingress] [ingress]" {
		t.Error(got)
	}
}
