package arguments

import (
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
	"github.com/tfrun-sdk/tfrun/plans"
)

// Noise says which drift does not count towards a plan's verdict. It has the fields of [plans.Noise].
type Noise plans.Noise

// Flags declares -noise and -default-noise.
func (n *Noise) Flags() []Flag {
	return []Flag{
		{Name: "noise", Argument: "[TYPE:]ATTRIBUTE", Value: flagvalue.List(&n.Rules), Help: "Also fold drift in this attribute. Repeatable."},
		{Name: "default-noise", Argument: "false", Value: flagvalue.Not(&n.NoDefaults), Help: "Do not fold the attributes that services rewrite, such as etag."},
	}
}

// Validate reports the rules that could match nothing.
func (n Noise) Validate() (problems diags.Diagnostics) {
	for _, rule := range n.Rules {
		if rule == "" || strings.Trim(rule, ".:") != rule {
			problems.Fail(&diags.InvalidArgumentsError{}, "Invalid value for -noise", fmt.Sprintf("%q is not ATTRIBUTE or TYPE:ATTRIBUTE.", rule))
		}
	}
	return problems
}
