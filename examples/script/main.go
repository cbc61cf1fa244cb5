// Command script applies the folder that it is given, unless that would destroy
// something, and prints one of its outputs.
//
//	go run ./examples/script examples/hello
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: script DIR")
	}
	if err := deploy(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func deploy(dir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	result, err := command.Apply{
		Host: command.Host{Dir: dir, View: views.NewHuman(os.Stderr)},
		Args: arguments.Apply{Vars: arguments.Vars{arguments.Value("name", "Go")}},
		Approve: func(_ context.Context, plan *plans.Plan) (bool, error) {
			return plan.Summary().Remove == 0, nil
		},
	}.Run(ctx)
	if locked, ok := errors.AsType[*diags.StateLockedError](err); ok {
		return fmt.Errorf("%s is deploying; try again later", locked.Who)
	} else if err != nil {
		return fmt.Errorf("after %d operations: %w", len(result.Completed), err)
	}

	var out struct {
		Greeting string `json:"greeting"`
	}
	if err := result.Outputs.Decode(&out); err != nil {
		return err
	}
	fmt.Println(out.Greeting)
	return nil
}
