package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// largeResources each take 20 kB of the state, since it has their input twice.
const largeResources = `variable "first" { default = "old" }
resource "terraform_data" "item" {
  count = %d
  input = "${count.index == 0 ? var.first : count.index}${file("inputs/${count.index}")}"
}
`

var planOneChange = [][]string{{"plan", "-no-color", "-var=first=new"}}

func buildLargeState(ctx context.Context, p *project) error {
	err := write(p.dir, "main.tf", fmt.Sprintf(largeResources, p.resources))
	for i := range p.resources { // equal inputs would make a small plan file
		var input strings.Builder
		for input.Len() < 10_000 {
			input.WriteString(rand.Text())
		}
		err = errors.Join(err, write(filepath.Join(p.dir, "inputs"), fmt.Sprint(i), input.String()))
	}
	if err != nil {
		return err
	}
	// OpenTofu does not write the whole state after each resource, and Terraform reads what it has written.
	_, err = p.exec(ctx, nil, testenv.OpenTofu.Binary(), "apply", "-auto-approve")
	return err
}

// ownMemory holds tfrun's own process to so many bytes.
func ownMemory(limit int64) func(*project) []contender {
	return func(p *project) []contender {
		saving := append(slices.Clone(planOneChange[0]), "-out", planFile)
		all := commandLines{lines: [][]string{saving}, mark: "Refreshing state"}.contenders(p)
		all[1].name += ", its own memory"
		all[1].ownLimit = limit
		all[1].prime = false
		return all
	}
}
