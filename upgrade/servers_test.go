//go:build servers

package upgrade_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/upgrade"
)

func TestARehearsalCreatesNoWorkspaceInTheBackend(t *testing.T) {
	t.Parallel()
	block := fmt.Sprintf("terraform {\nbackend \"pg\" { conn_str = %q }\n}\n", testenv.Postgres(t))
	w := newWorld(t, map[string]string{"main.tf": pin + block + `resource "terraform_data" "a" {}`})
	for _, workspace := range []string{"default", "prod", "staging"} {
		host := w.host(testenv.Terraform15, ".")
		host.Workspace = workspace
		_, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
		w.must(err)
	}
	before := testenv.Terraform15.Run(t, w.dir, w.env, "workspace", "list")
	for _, e := range testenv.Both {
		tree := w.tree(e, upgrade.Args{})
		tree.Host.Workspace = "prod"
		w.contains(w.run(tree, ".=clean").Table(upgrade.Style{}), "Workspaces not planned: staging\n")
		tree.Host.Workspace = "missing"
		w.run(tree, ".=skipped")
	}
	w.equal(before, testenv.Terraform15.Run(t, w.dir, w.env, "workspace", "list"))
}

func TestEveryWorkspaceInABackendIsUpgraded(t *testing.T) {
	t.Parallel()
	w := inWorkspaces(t, fmt.Sprintf("terraform {\nbackend \"pg\" { conn_str = %q }\n}\n", testenv.Postgres(t)))
	for _, e := range testenv.Both {
		result := w.run(w.tree(e, upgrade.Args{Vars: perWorkspace, Apply: true, AutoApprove: true}), ".=clean .=clean")
		w.equal([]string{"prod true", "staging true"}, workspacesOf(result))
		if state := e.Run(t, w.dir, append(w.env, "TF_WORKSPACE=default"), "state", "pull"); strings.Contains(state, "terraform_data") {
			t.Errorf("the default workspace holds %s", state)
		}
	}
}
