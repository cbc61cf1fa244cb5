package all

import (
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
)

// describeRequest gives what a root is run with, besides other roots' outputs.
func describeRequest(u *unit, salt string) journal.Request {
	r := journal.NewRequest(salt)
	workspace := u.host.Workspace
	if workspace == "" {
		workspace = project.Folder{Dir: u.Dir, Env: u.host.Env}.WorkspaceNow()
	}
	r.Add("the workspace", workspace)
	variables, _ := inputs.ReadVariables(u.readings[0], u.host.Env, u.vars, &redact.Set{}) // the run reports mistakes
	r.AddVariables(variables.Effective())
	return r
}

// differencesFrom names the parts in which the root's request is now another, or gives "".
func (u *unit) differencesFrom(earlier journal.Request) string {
	return earlier.Differences(describeRequest(u, earlier.Salt))
}
