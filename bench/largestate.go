package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// largeResources each take 20 kB of the state, since it has their input twice.
const largeResources = `variable "first" { default = "old" }
resource "terraform_data" "item" {
  count = %d
  input = "${count.index == 0 ? var.first : count.index}${file("input.txt")}"
}
`

var planOneChange = [][]string{{"plan", "-no-color", "-var=first=new"}}

func buildLargeState(ctx context.Context, p *project) error {
	var input strings.Builder
	for input.Len() < 10_000 {
		input.WriteString(rand.Text())
	}
	if err := errors.Join(write(p.dir, "main.tf", fmt.Sprintf(largeResources, p.resources)), write(p.dir, "input.txt", input.String())); err != nil {
		return err
	}
	// OpenTofu does not write the whole state after each resource, and Terraform reads what it has written.
	_, err := p.exec(ctx, nil, testenv.OpenTofu.Binary(), "apply", "-auto-approve")
	return err
}

// ownMemory holds tfrun's own process to so many bytes.
func ownMemory(limit int64) func(*project) []contender {
	return func(p *project) []contender {
		all := commandLines{lines: planOneChange, mark: "Refreshing state"}.contenders(p)
		all[1].name += ", its own memory"
		all[1].ownLimit = limit
		all[1].prime = false
		return all
	}
}
