package testprovider

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// The versions that [Build] puts in a mirror. They are one program, which reads
// its version from its file name. A configuration that names none gets Protocol6.
const (
	// Legacy speaks protocol 5 and, like many older providers, works only
	// after it has been asked for its schema.
	Legacy    = "4.0.0"
	Protocol5 = "5.0.0"
	Protocol6 = "6.0.0"
)

// Build compiles the provider into mirror, a folder for "init -plugin-dir" or a
// filesystem_mirror. Call it from within this module.
func Build(ctx context.Context, mirror string) error {
	const program = "github.com/tfrun-sdk/tfrun/internal/testkit/testprovider/terraform-provider-test"
	built := Binary(mirror, Protocol6)
	if out, err := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", built, program).CombinedOutput(); err != nil {
		return fmt.Errorf("building the test provider: %w\n%s", err, out)
	}
	for _, version := range []string{Legacy, Protocol5} {
		path := Binary(mirror, version)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return err
		}
		if err := os.Link(built, path); err != nil {
			return err
		}
	}
	return nil
}

// Binary is the path of one version's program in a mirror, or under .terraform/providers.
func Binary(mirror, version string) string {
	name := "terraform-provider-test_v" + version
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(mirror, filepath.FromSlash(Address), version, runtime.GOOS+"_"+runtime.GOARCH, name)
}
