// Command test installs the pinned engines and providers into a cache outside
// the checkout, then runs the tests of every module. Arguments after "--" go to
// go test.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/internal/testenv"
)

func main() {
	log.SetFlags(0)
	installOnly := flag.Bool("install", false, "install and stop")
	servers := flag.Bool("servers", false, "also test on PostgreSQL, SeaweedFS, Temporal and a browser (needs micromamba and Chromium)")
	flag.Parse()

	if err := testenv.Install(context.Background(), *servers, os.Stderr); err != nil {
		log.Fatal(err)
	}
	if *installOnly {
		return
	}
	args := []string{"test", "-timeout=30m"}
	if *servers {
		args = append(args, "-tags=servers")
	}
	args = append(append(args, flag.Args()...), "./...")
	failed := false
	for _, module := range []string{".", "fleet"} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Join(testenv.Root(), module), os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			log.Printf("tests of module %s: %v", module, err)
			failed = true
		}
	}
	if failed {
		os.Exit(1)
	}
}
