package upgrade_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/upgrade"
)

func Example() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	env, _ := testenv.Environ(dir)
	_ = os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`terraform { required_version = "~> 1.3.0" }`), 0o600)

	result, err := upgrade.Tree{
		// With Engine "terraform", that version is found on PATH.
		Host: command.Host{Dir: dir, Env: env, Engine: testenv.Terraform.Binary()},
		Args: upgrade.Args{To: "1.15.5"},
	}.Run(context.Background())
	if err != nil {
		log.Print(err)
	}
	fmt.Print(result.Table(upgrade.Style{}))
	// Output:
	// ROOT  VERDICT  NOTE
	// .     clean
	//
	// Edits rehearsed, not written:
	//   main.tf:1: "~> 1.3.0" -> "~> 1.15.0"
	//
	// Terraform 1.15.5: 1 clean.
}
