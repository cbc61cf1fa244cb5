// Command tfrun runs Terraform or OpenTofu. See docs/cli.md.
package main

import (
	"os"

	"github.com/tfrun-sdk/tfrun/clicmd"
)

func main() { os.Exit(clicmd.Main(os.Args[1:])) }
