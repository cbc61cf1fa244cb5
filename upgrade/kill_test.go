package upgrade_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/upgrade"
)

// TestMain lets the test binary be a host that is to be killed.
func TestMain(m *testing.M) {
	if dir := os.Getenv("UPGRADE_TEST_TREE"); dir != "" {
		host := command.Host{Dir: dir, Engine: os.Getenv("UPGRADE_TEST_ENGINE"), Providers: providers}
		result, _ := upgrade.Tree{Host: host, Args: upgrade.Args{To: testenv.Terraform.Version, Jobs: 1, Write: true}}.Run(context.Background())
		os.Exit(result.ExitCode)
	}
	os.Exit(testenv.RunWithEngineExamples(m))
}

func TestAKilledRehearsalLeavesTheTreeAndIsContinued(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{"a/main.tf": pin, "b/main.tf": pin + thing("b", `value = "1"`)})
	w.apply("b")
	w.must(w.cloud.Stall(testprovider.Read, "b"))
	before, temp := w.snapshot("."), t.TempDir()

	host := exec.Command(os.Args[0])
	host.Env = append(w.env, "UPGRADE_TEST_TREE="+w.dir, "UPGRADE_TEST_ENGINE="+testenv.Terraform.Path(t), "TMPDIR="+temp)
	w.must(host.Start())
	ctx, ended := context.WithCancel(t.Context())
	go func() { _ = host.Wait(); ended() }()
	w.must(w.cloud.AwaitStall(ctx, testprovider.Read, "b"))

	tree := w.tree(testenv.Terraform, upgrade.Args{})
	_, err := tree.Run(t.Context())
	w.must(host.Process.Kill())
	<-ctx.Done()
	w.contains(errors.Join(err, errors.New("")).Error(), "being upgraded already")
	w.equal(before, w.snapshot("."))

	w.must(w.cloud.Heal(testprovider.Read, "b"))
	w.run(tree, "a=clean* b=clean")
	w.equal(before, w.snapshot("."))
	left, _ := filepath.Glob(filepath.Join(temp, "tfrun-upgrade-*", "tree", w.dir, "b", "terraform.tfstate"))
	w.equal(0, len(left))
}

func TestACancelledUpgradeWritesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, map[string]string{"a/main.tf": pin, "b/main.tf": pin + thing("b", ""), "c/main.tf": pin})
	w.must(w.cloud.Stall(testprovider.Plan, "b"))
	before := w.snapshot(".")
	ctx, cancel := context.WithCancel(t.Context())
	go func() { _ = w.cloud.AwaitStall(ctx, testprovider.Plan, "b"); cancel() }()
	result, err := w.tree(testenv.OpenTofu, upgrade.Args{Jobs: 1, Write: true}).Run(ctx)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	w.equal("a=clean b=skipped c=skipped", verdicts(result))
	w.equal(before, w.snapshot("."))
}
