package fleet_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/tfrun-sdk/tfrun/fleet"
)

func Example() {
	temporal, err := client.Dial(client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer temporal.Close()

	host := worker.New(temporal, fleet.DefaultTaskQueue, worker.Options{
		MaxConcurrentActivityExecutionSize: 4,
		MaxHeartbeatThrottleInterval:       2 * time.Second,
	})
	w, err := fleet.Register(host, temporal, fleet.WorkerOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()
	if err := host.Start(); err != nil {
		log.Fatal(err)
	}
	defer host.Stop()

	ctx, c := context.Background(), fleet.Client{Temporal: temporal}
	id, err := c.Start(ctx, fleet.Request{
		Roots: []fleet.Root{
			{Name: "network", Dir: "/srv/infra/network"},
			{Name: "app", Dir: "/srv/infra/app", Inputs: map[string]fleet.Input{"vpc": {Root: "network", Output: "vpc_id"}}},
		},
		Options: fleet.Options{AutoApprove: true},
	})
	if err != nil {
		log.Fatal(err)
	}
	report, err := c.Wait(ctx, id)
	fmt.Println(err, report.Err())
}

func ExampleRequest_Validate() {
	request := fleet.Request{Roots: []fleet.Root{
		{Name: "network", Dir: "/srv/infra/network", DependsOn: []string{"app"}},
		{Name: "app", Dir: "/srv/infra/app", Inputs: map[string]fleet.Input{"vpc": {Root: "network", Output: "vpc_id"}}},
	}}
	fmt.Println(request.Validate()[0].Detail)
	// Output: These roots depend on each other: network -> app -> network.
}
