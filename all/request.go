package all

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// describeRequest gives what a root is run with, besides other roots' outputs.
func describeRequest(root *setup, salt string) journal.Request {
	r := journal.NewRequest(salt)
	r.Add("the workspace", cmp.Or(root.host.Workspace, project.Folder{Dir: root.Dir, Env: root.host.Env}.WorkspaceNow()))
	variables, _ := inputs.ReadVariables(root.readings[0], root.host.Env, root.vars, &redact.Set{}) // the run reports mistakes
	r.AddVariables(variables.Effective())
	r.Add("the manifest's env", fmt.Sprint(root.Env))
	return r
}

// describeRun is [describeRequest] with the root's code.
func describeRun(root *setup, salt string) journal.Request {
	r := describeRequest(root, salt)
	r.Add("the configuration", root.code())
	return r
}

// sources is a digest of what a checkout gives the root: its code, its files of variables, and what its manifests say. A
// backend's settings are left out, since a job may write its credentials there; a saved plan knows its state anyway.
func (root *setup) sources() string {
	parts := []any{root.code(), root.Vars, root.Env, root.Inputs, root.Secrets, root.Workspace}
	paths := slices.Clone(root.VarFiles)
	entries, _ := os.ReadDir(root.Dir) // the run reports it
	for _, entry := range entries {
		if inputs.IsLoadedByItself(entry.Name()) {
			paths = append(paths, entry.Name())
		}
	}
	for _, path := range paths {
		text, _ := textfile.Read(files.Resolve(root.Dir, path)) // the selection has checked that it is there
		parts = append(parts, code.Digest(text))
	}
	return digest(parts)
}

// code is a digest of the configuration of the root and its local modules.
func (root *setup) code() string {
	return code.Configuration(project.Open(project.Folder{Dir: root.Dir, Env: root.host.Env}).Snapshot(true))
}
