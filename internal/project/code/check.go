package code

import (
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/project"
)

// Check refuses to apply a plan with files other than those that it was made with.
func (d Digests) Check(folder project.Folder) error {
	changed := d.Changed(folder)
	if changed == nil {
		return nil
	}
	const mostNamed = 5
	if more := len(changed) - mostNamed; more > 0 {
		changed = append(changed[:mostNamed], fmt.Sprintf("%d more", more))
	}
	return diags.Failure(&diags.StalePlanError{}, "The plan was made with other files", fmt.Sprintf(
		"The apply would use these as they are now, and they have changed since the plan was made: %s. Nothing was changed. Plan again, and review the new plan.", strings.Join(changed, ", ")))
}
