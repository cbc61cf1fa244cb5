// Package testenv gives tests the pinned engines and providers, and an
// environment in which they reach nothing beyond loopback.
package testenv

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// Engine is a pinned engine. Name is "terraform" or "tofu".
type Engine struct{ Name, Version string }

// The pinned engines.
var (
	Terraform   = Engine{"terraform", "1.15.5"}
	OpenTofu    = Engine{"tofu", "1.11.5"}
	Terraform15 = Engine{"terraform", "1.5.7"}
	Terraform13 = Engine{"terraform", "1.3.9"}
	OpenTofu19  = Engine{"tofu", "1.9.1"}

	// Both holds the current release of each engine.
	Both = []Engine{Terraform, OpenTofu}
	// Engines adds the oldest release of Terraform that is supported, and under the build tag full one between.
	Engines = slices.Concat(Both, FullOr([]Engine{Terraform15, Terraform13}, Terraform13))
	// Installed holds the engines that every test may rely on.
	Installed = []Engine{Terraform, OpenTofu, Terraform15, Terraform13, OpenTofu19}
	// EveryMinor has a release of each minor version that conda-forge offers.
	EveryMinor = append(slices.Clone(Installed),
		Engine{"terraform", "1.7.5"}, Engine{"terraform", "1.8.5"}, Engine{"terraform", "1.9.8"}, Engine{"terraform", "1.10.3"},
		Engine{"terraform", "1.11.2"}, Engine{"terraform", "1.13.5"}, Engine{"terraform", "1.14.9"})
)

func (e Engine) String() string { return e.Name + "-" + e.Version }

func (e Engine) pin() pin {
	if e.Name == "tofu" {
		return pin{"opentofu", e.Version}
	}
	return pin{e.Name, e.Version}
}

// Binary is where the engine is installed, whether or not it is there.
func (e Engine) Binary() string { return e.pin().binary(e.Name) }

func (p pin) binary(name string) string {
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	return filepath.Join(p.prefix(), "bin", name)
}

// Path returns the engine's binary, and fails the test with advice if it is missing.
func (e Engine) Path(t testing.TB) string {
	t.Helper()
	advice := "go run ./tools/test -install"
	if !slices.Contains(Installed, e) {
		advice += " -every-engine"
	}
	return need(t, e.Binary(), advice)
}

// Server returns a program of PostgreSQL, SeaweedFS, Temporal, Terragrunt or the AWS emulator, such as "initdb".
func Server(t testing.TB, program string) string {
	t.Helper()
	return need(t, ServerBinary(program), "go run ./tools/test -install -servers")
}

// ServerBinary is [Server] for a program that is no test. It gives the bare name of one that is not installed.
func ServerBinary(program string) string {
	path := program
	for _, p := range servers {
		if _, err := os.Stat(p.binary(program)); err == nil {
			path = p.binary(program)
		}
	}
	return path
}

func need(t testing.TB, path, advice string) string {
	t.Helper()
	NotShort(t)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is not installed; run `%s` in the repository's root", path, advice)
	}
	return path
}

// NotShort skips a test that needs something installed, or takes long, under -short.
func NotShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short runs only the quick tests that need nothing installed")
	}
}

// RunWithEngineExamples runs the tests of a package whose examples need an engine. An example cannot skip itself under -short.
func RunWithEngineExamples(m *testing.M) int {
	flag.Parse()
	if skip := flag.Lookup("test.skip").Value; testing.Short() && skip.String() == "" {
		_ = skip.Set("^Example")
	}
	return m.Run()
}

// EnvOneEngine names the variable that limits each test to one engine: "terraform" or "tofu".
const EnvOneEngine = "TFRUN_TEST_ENGINE"

// Each runs test as a parallel subtest for each engine. With [EnvOneEngine] it takes
// only the first of that name, or the very first if there is none.
func Each(t *testing.T, engines []Engine, test func(t *testing.T, e Engine)) {
	t.Helper()
	NotShort(t)
	if name := os.Getenv(EnvOneEngine); name != "" {
		first := slices.IndexFunc(engines, func(e Engine) bool { return e.Name == name })
		engines = []Engine{engines[max(first, 0)]}
	}
	for _, e := range engines {
		t.Run(e.String(), func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

// Mirror is a filesystem mirror of the pinned providers, for both registries.
func Mirror() string { return filepath.Join(CacheDir(), "mirror") }

// Environ writes a CLI configuration into home and returns an environment that
// uses it. Providers come from Mirror alone.
func Environ(home string) ([]string, error) {
	rc := filepath.Join(home, "engine.tfrc")
	text := fmt.Sprintf("disable_checkpoint = true\nprovider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", Mirror())
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + home,
		"TF_CLI_CONFIG_FILE=" + rc,
		"CHECKPOINT_DISABLE=1",
		"AWS_EC2_METADATA_DISABLED=true",
		"TFRUN_DOWNLOAD=off",
		"TFRUN_STATE_DIR=" + filepath.Join(home, "state"),
		// Shared between tests, so that each engine is asked for its version once.
		"TFRUN_CACHE_DIR=" + filepath.Join(CacheDir(), "tfrun"),
	}, os.WriteFile(rc, []byte(text), 0o600)
}

// Env is Environ in a temporary home, followed by the extra NAME=VALUE entries.
func Env(t testing.TB, extra ...string) []string {
	t.Helper()
	env, err := Environ(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// An engine spends much of a short run collecting garbage.
	return slices.Concat(env, []string{"GOGC=400"}, extra)
}

// Root is the repository's root folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Case copies testdata/cases/name to a temporary folder.
func Case(t testing.TB, name string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(Root(), "testdata", "cases", name))); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Dir returns a temporary folder whose main.tf holds the text.
func Dir(t testing.TB, mainTF string) string {
	t.Helper()
	dir := t.TempDir()
	Write(t, dir, "main.tf", mainTF)
	return dir
}

// Write writes a file under dir, making the folders that it needs.
func Write(t testing.TB, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// Wrapper returns the path of a shell script that runs script and then becomes the engine.
func (e Engine) Wrapper(t testing.TB, script string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "wrapper")
	text := fmt.Sprintf("#!/bin/sh\n%s\nexec %q \"$@\"\n", script, e.Path(t))
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// Try runs the plain engine and returns its output and exit status.
func (e Engine) Try(t testing.TB, dir string, env []string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errOut bytes.Buffer
	cmd := exec.Command(e.Path(t), args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, &out, &errOut
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// Run runs the plain engine, fails the test unless it succeeds, and returns its stdout.
func (e Engine) Run(t testing.TB, dir string, env []string, args ...string) string {
	t.Helper()
	stdout, stderr, status := e.Try(t, dir, env, args...)
	if status != 0 {
		t.Fatalf("%s %v: exit status %d\n%s%s", e, args, status, stdout, stderr)
	}
	return stdout
}

// Journals lists what matches a pattern, such as "*/private", among the journals of the runs that had env.
func Journals(env []string, pattern string) []string {
	found, _ := filepath.Glob(filepath.Join(environ.Env(env).Get("TFRUN_STATE_DIR"), "folders-v1", "*", "runs-*", pattern))
	return found
}
