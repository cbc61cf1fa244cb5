package engine

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
)

// The engine's words for a value that does not fit its variable.
var (
	wrongValue = regexp.MustCompile(`^(Invalid value for input variable|Required variable not set)$`)
	valueOf    = regexp.MustCompile(`(?s)\bvar\.([\pL\pN_-]+)(?: declared at \S+|,[^:]*)?: (.*)`)
	failedRule = regexp.MustCompile(`(?s)^(.*?)\s*This was checked by the validation rule at\s+(.+):(\d+),(\d+)-[\d,]+\.\s*$`)
)

// invalidVariable returns the root module's variable whose value the error is about, or "", and what is wrong with it.
func (p Place) invalidVariable(d diags.Diagnostic) (name, reason string) {
	if d.Address != "" || p.VariableOfRule == nil {
		return "", ""
	}
	if found := valueOf.FindStringSubmatch(d.Detail); found != nil && wrongValue.MatchString(d.Summary) && !strings.Contains(d.Detail, "module.") {
		return found[1], found[2]
	}
	if found := failedRule.FindStringSubmatch(d.Detail); found != nil {
		line, _ := strconv.Atoi(found[3])
		column, _ := strconv.Atoi(found[4])
		return p.VariableOfRule(found[2], line, column), found[1]
	}
	if d.Range == nil || d.Snippet == nil || len(d.Snippet.Values) == 0 {
		return "", ""
	}
	// The rule itself has failed on the value, as regex does without can.
	return p.VariableOfRule(d.Range.Filename, d.Range.Start.Line, d.Range.Start.Column), d.Detail
}

// CheckValues plans a module that has only variables. [Output.Streamed] reads its errors.
func (c Commands) CheckValues() Command {
	return Command{Step: Other, Args: c.line("plan", "-json", "-input=false", "-lock=false")}
}
