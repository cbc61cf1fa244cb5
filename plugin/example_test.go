package plugin_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/plugin"
	"github.com/tfrun-sdk/tfrun/views"
)

// exampleHost returns a host for a new folder with this main.tf, on the engine that the tests use.
func exampleHost(mainTF string) (host command.Host, cleanUp func()) {
	dir, err := os.MkdirTemp("", "example")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "main.tf"), []byte(mainTF), 0o600)
	}
	if err == nil {
		host.Env, err = testenv.Environ(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	host.Dir, host.Engine = dir, testenv.OpenTofu.Binary()
	return host, func() { _ = os.RemoveAll(dir) }
}

func ExampleBroker() {
	host, cleanUp := exampleHost(`resource "random_pet" "name" {}`)
	defer cleanUp()

	// One broker serves all of a program's runs.
	broker := &plugin.Broker{MaxReady: 4}
	defer broker.Close()
	host.Broker = broker

	result, err := command.Plan{Host: host}.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Plan.Summary().Add, "to add")
	// Output: 1 to add
}

func ExampleProviders() {
	host, cleanUp := exampleHost(`
terraform {
  required_providers {
    test = { source = "example.com/tfrun/test" }
  }
}
output "greeting" { value = provider::test::shout("hello") }`)
	defer cleanUp()

	host.Providers = plugin.Providers{"example.com/tfrun/test": plugin.Framework(testprovider.New)}

	result, err := command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true}}.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Outputs["greeting"].Value)
	// Output: "HELLO"
}

// This is the whole main function of a view plugin.
func ExampleServeView() {
	plugin.ServeView(views.Func(func(_ context.Context, event views.Event) error {
		if finished, ok := event.(views.Finished); ok {
			return os.WriteFile("status.txt", []byte(finished.Result.Status), 0o600)
		}
		return nil
	}))
}
