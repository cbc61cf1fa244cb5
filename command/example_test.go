package command_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
)

func ExampleApply() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, os.DirFS("../examples/hello")); err != nil {
		log.Fatal(err)
	}
	env, _ := testenv.Environ(dir)

	result, err := command.Apply{
		// With Engine and Env left out, it would use the process's.
		Host: command.Host{Dir: dir, Engine: testenv.OpenTofu.Binary(), Env: env},
		Args: arguments.Apply{Vars: arguments.Vars{arguments.Value("name", "Go")}},
		Approve: func(_ context.Context, plan *plans.Plan) (bool, error) {
			return plan.Summary().Remove == 0, nil
		},
	}.Run(context.Background())

	var out struct{ Greeting string }
	if err == nil {
		err = result.Outputs.Decode(&out)
	}
	fmt.Println(result.Status, out.Greeting, err)
	// Output: succeeded Hello, Go! <nil>
}
