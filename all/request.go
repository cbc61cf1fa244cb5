package all

import (
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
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

// describeRun is [describeRequest] with the root's code.
func describeRun(u *unit, salt string) journal.Request {
	r := describeRequest(u, salt)
	r.Add("the configuration", u.code())
	return r
}

// code is a digest of the configuration of the root and its local modules.
func (u *unit) code() string {
	return code.Configuration(project.Open(project.Folder{Dir: u.Dir, Env: u.host.Env}).Snapshot(true))
}
