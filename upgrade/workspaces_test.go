package upgrade_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/upgrade"
)

func workspacesOf(result *upgrade.Result) (all []string) {
	for _, root := range result.Roots {
		all = append(all, fmt.Sprint(root.Workspace, " ", root.Applied))
	}
	return all
}

// inWorkspaces applies the root on Terraform 1.5 in prod and staging, each with its own variable file.
func inWorkspaces(t *testing.T, backend string) *world {
	w := newWorld(t, map[string]string{
		"main.tf":            pin + backend + "variable \"size\" { default = 0 }\nresource \"terraform_data\" \"a\" { input = [terraform.workspace, var.size] }\n",
		"env/prod.tfvars":    "size = 3",
		"env/staging.tfvars": "size = 1",
	})
	for _, workspace := range []string{"prod", "staging"} {
		host := w.host(testenv.Terraform15, ".")
		host.Workspace = workspace
		_, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, Vars: arguments.Vars{arguments.File("env/" + workspace + ".tfvars")}}}.Run(t.Context())
		w.must(err)
	}
	return w
}

var perWorkspace = arguments.Vars{arguments.File("env/{workspace}.tfvars")}

func TestEveryWorkspaceWithAStateIsUpgraded(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		w := inWorkspaces(t, "")
		w.write("terraform.tfstate.d/destroyed/terraform.tfstate", `{"version": 4, "lineage": "x", "serial": 9, "outputs": {}, "resources": []}`)
		w.write("env/staging.tfvars", "size = 2")
		result := w.run(w.tree(e, upgrade.Args{Vars: perWorkspace, Apply: true, AutoApprove: true}), ".=clean .=changes")
		w.equal([]string{"prod true", "staging true"}, workspacesOf(result))
		w.contains(result.Table(upgrade.Style{}), ". (prod)     clean", ". (staging)  changes  1 to change; applied")
		if _, err := os.Stat(w.path("terraform.tfstate")); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the default workspace has a state: %v", err)
		}
		e.Run(t, w.dir, append(w.env, "TF_WORKSPACE=staging"), "plan", "-detailed-exitcode", "-var-file=env/staging.tfvars")
	})
}

func TestNoWorkspaceIsPlannedWithAnothersVariables(t *testing.T) {
	t.Parallel()
	w := inWorkspaces(t, "")
	w.must(os.Remove(w.path("env/staging.tfvars")))
	before := w.snapshot(".")
	for path, want := range map[string]string{"env/{workspace}.tfvars": "The workspace has no env/staging.tfvars", "env/prod.tfvars": "env/prod.tfvars seems to be for the workspace prod"} {
		args := upgrade.Args{Vars: arguments.Vars{arguments.File(path)}, Apply: true, AutoApprove: true, Fresh: true}
		w.equal(want, w.run(w.tree(testenv.Terraform, args), ".=clean .=failed").Roots[1].Reason)
	}
	w.equal(before, w.snapshot("."))

	w.write("other/main.tf", "resource {")
	w.write("env/staging.tfvars", "size = 1")
	tree := w.tree(testenv.Terraform, upgrade.Args{Vars: perWorkspace})
	w.run(tree, ".=clean .=clean other=failed")
	w.run(tree, ".=clean* .=clean* other=failed")
}

func TestWarningsHaveTheirFileAndLine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{
		"live/main.tf":      `module "m" { source = "../modules/m" }`,
		"modules/m/main.tf": "\n\ndata \"null_data_source\" \"a\" {}\n",
	})
	result := w.run(w.tree(testenv.Terraform, upgrade.Args{}), "live=clean")
	for _, report := range []string{result.Table(upgrade.Style{}), result.Markdown(upgrade.Style{})} {
		w.contains(report, "warning  Deprecated (modules/m/main.tf:3)")
	}
}
