package rules

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestExamplePrograms(t *testing.T) {
	bin, dir := t.TempDir(), t.TempDir()
	goCommand(t, ".", "build", "-o", bin, "./examples/script", "./examples/hostcli")
	if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(readFile(t, "examples/hello/main.tf")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"script", dir}, "\nHello, Go!\n"},
		{[]string{"hostcli", "infra", "apply", "-auto-approve"}, "audit command=apply status=succeeded"},
		{[]string{"hostcli", "greet"}, "Hello, world!"},
	} {
		cmd := exec.Command(filepath.Join(bin, c.args[0]), c.args[1:]...)
		cmd.Env = testenv.Env(t, "TFRUN_ENGINE="+testenv.Terraform.Path(t), "SHOP_INFRA="+dir)
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), c.want) {
			t.Fatalf("%v: %v\n%s", c.args, err, out)
		}
	}
}
