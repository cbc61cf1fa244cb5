package all

import (
	"cmp"

	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
)

// describeRequest gives what a root is run with, besides other roots' outputs.
func describeRequest(root *setup, salt string) journal.Request {
	r := journal.NewRequest(salt)
	r.Add("the workspace", cmp.Or(root.host.Workspace, project.Folder{Dir: root.Dir, Env: root.host.Env}.WorkspaceNow()))
	variables, _ := inputs.ReadVariables(root.readings[0], root.host.Env, root.vars, &redact.Set{}) // the run reports mistakes
	r.AddVariables(variables.Effective())
	return r
}

// describeRun is [describeRequest] with the root's code.
func describeRun(root *setup, salt string) journal.Request {
	r := describeRequest(root, salt)
	r.Add("the configuration", root.code())
	return r
}

// code is a digest of the configuration of the root and its local modules.
func (root *setup) code() string {
	return code.Configuration(project.Open(project.Folder{Dir: root.Dir, Env: root.host.Env}).Snapshot(true))
}
