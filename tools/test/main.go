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
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func main() {
	log.SetFlags(0)
	installOnly := flag.Bool("install", false, "install and stop")
	servers := flag.Bool("servers", false, "also test on PostgreSQL, SeaweedFS, Temporal, an AWS emulator and a browser (needs micromamba and Chromium)")
	full := flag.Bool("full", false, "run each test on all of its engines, the slowest too")
	everyEngine := flag.Bool("every-engine", false, "only compare tfrun with the plain engine, on every minor version of both")
	engine := flag.String("engine", "terraform", "the one engine that each test runs on, without -full: terraform or tofu, or both")
	flag.Parse()

	engines := testenv.Installed
	if *everyEngine {
		engines = testenv.EveryMinor
	}
	if err := testenv.Install(context.Background(), engines, *servers, os.Stderr); err != nil {
		log.Fatal(err)
	}
	if *installOnly {
		return
	}
	args := []string{"test", "-timeout=30m"}
	if *engine == "both" || *full || *everyEngine {
		*engine = ""
	}
	var tags []string
	if *servers {
		tags = append(tags, "servers")
	}
	if *full {
		tags = append(tags, "full")
	}
	args = append(args, "-tags="+strings.Join(tags, ","))
	modules := []string{".", "fleet"}
	packages := []string{"./..."}
	if *everyEngine {
		modules = []string{"."}
		packages = []string{"./internal/testkit/sameanswer", "-every-engine"}
	}
	args = slices.Concat(args, flag.Args(), packages)
	failed := false
	for _, module := range modules {
		cmd := exec.Command("go", args...)
		cmd.Dir = filepath.Join(testenv.Root(), module)
		cmd.Env = append(os.Environ(), testenv.EnvOneEngine+"="+*engine)
		cmd.Stdout = os.Stdout
		cmd.Stderr = os.Stderr
		if err := cmd.Run(); err != nil {
			log.Printf("tests of module %s: %v", module, err)
			failed = true
		}
	}
	if failed {
		os.Exit(1)
	}
}
