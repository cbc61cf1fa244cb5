// Command hostcli is a program that mounts tfrun's commands among its own, as
// "infra plan", "infra apply" and so on, and keeps an audit log of them.
//
//	SHOP_INFRA=examples/hello go run ./examples/hostcli infra plan
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/mitchellh/cli"

	"github.com/tfrun-sdk/tfrun/clicmd"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/views"
)

func main() {
	host := command.Host{Dir: os.Getenv("SHOP_INFRA")}
	audited := host
	audited.View = views.Func(func(_ context.Context, event views.Event) error {
		if e, ok := event.(views.Finished); ok {
			slog.Info("audit", "command", e.Result.Operation, "status", e.Result.Status)
		}
		return nil
	})

	commands := map[string]cli.CommandFactory{"greet": func() (cli.Command, error) { return greet{host}, nil }}
	for name, factory := range clicmd.Commands(clicmd.Config{Name: "shop infra", Host: audited}) {
		commands["infra "+name] = factory
	}
	status, err := (&cli.CLI{Name: "shop", Args: os.Args[1:], Commands: commands}).Run()
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

// greet is the program's own command.
type greet struct{ host command.Host }

func (greet) Synopsis() string { return "Print the deployed greeting" }
func (greet) Help() string     { return "Usage: shop greet" }

func (g greet) Run([]string) int {
	var out struct{ Greeting string }
	result, err := command.Output{Host: g.host}.Run(context.Background())
	if err == nil {
		err = result.Outputs.Decode(&out)
	}
	if err != nil {
		log.Print(err)
		return 1
	}
	fmt.Println(out.Greeting)
	return 0
}
