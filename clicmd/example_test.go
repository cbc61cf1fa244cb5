package clicmd_test

import (
	"fmt"

	"github.com/mitchellh/cli"

	"github.com/tfrun-sdk/tfrun/clicmd"
	"github.com/tfrun-sdk/tfrun/command"
)

func ExampleCommands() {
	infra := clicmd.Commands(clicmd.Config{Name: "shop infra", Host: command.Host{Dir: "../testdata/cases/aws-network"}})
	program := &cli.CLI{
		Name:     "shop",
		Args:     []string{"infra", "runs"},
		Commands: map[string]cli.CommandFactory{"infra plan": infra["plan"], "infra runs": infra["runs"]},
	}
	fmt.Println(program.Run())
	// Output:
	// This folder has no runs.
	// 0 <nil>
}
