package state_test

import (
	"fmt"
	"log"

	"github.com/tfrun-sdk/tfrun/state"
)

func Example() {
	s, err := state.ReadFile("../testdata/cases/old-states/v3-by-0.11.14.tfstate")
	if err != nil {
		log.Fatal(err)
	}
	// The first query is where a newer configuration keeps these machines.
	matches, err := s.Query(
		"module.control_plane.null_resource.host[*].triggers.private_ip",
		"module.masters.null_resource.host[*].triggers.private_ip",
	)
	if err != nil {
		log.Fatal(err)
	}
	var ips []string
	if err := matches.Decode(&ips); err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(ips), ips[0], ips[11], s.Outputs["token"])
	// Output: 12 10.0.0.10 10.0.0.21 "(sensitive value)"
}
