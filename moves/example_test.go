package moves_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/moves"
)

func Example() {
	result, err := moves.Find{
		Host: command.Host{Dir: "infra/cluster"},
		Args: moves.Args{Ignore: []string{`aws_instance:tags["Name"]`}},
	}.Run(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	for _, object := range result.Ambiguous {
		fmt.Println(object.Address, "could be any of", object.Candidates)
	}
	if result.Verified {
		fmt.Print(result.Blocks)
	}
}

func ExampleParseMove() {
	pin, err := moves.ParseMove(`aws_instance.web[0]=aws_instance.web["zone=a"]`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pin.From)
	fmt.Println(pin.To)
	// Output:
	// aws_instance.web[0]
	// aws_instance.web["zone=a"]
}
