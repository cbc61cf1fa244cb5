package command_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// A wrapper stands for a newer engine, whose plan and apply have -both, and whose apply alone has -late.
const newerEngine = `#!/bin/sh
for arg; do
  shift
  case $arg in
    plan|apply) subcommand=$arg ;;
    -tfrun-*) asked=yes ;;
  esac
  case $subcommand$arg in
    plan-both*|apply-both*|apply-late) taken="$taken $arg" ;;
    *) set -- "$@" "$arg" ;;
  esac
done
if [ -n "$taken" ] && [ -z "$asked" ]; then echo "$subcommand$taken" >>taken; fi
exec %q "$@"
`

func TestFlagsOfANewerEngine(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		host := hostFor(t, e, `resource "terraform_data" "a" {}`)
		host.Engine = filepath.Join(t.TempDir(), e.Name)
		testenv.Write(t, filepath.Dir(host.Engine), e.Name, fmt.Sprintf(newerEngine, e.Path(t)))
		must(t, os.Chmod(host.Engine, 0o700))
		applyWith := func(flags ...string) (*command.Result, error) {
			return command.Apply{Host: host, Args: arguments.Apply{AutoApprove: true, EngineFlags: flags}}.Run(t.Context())
		}

		for _, flag := range []string{"-neither", "-destroy", "-out=x", "operand"} {
			result, err := applyWith(flag)
			_ = wantError[*diags.InvalidArgumentsError](t, result, err, diags.KindInvalidArguments)
		}
		_, err := applyWith("-both=1", "-late")
		must(t, err)
		if got := read(t, host.Dir, "taken"); got != "plan -both=1\napply -both=1 -late\n" {
			t.Errorf("the engine took %q", got)
		}
	})
}

func TestEngineLog(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		var log strings.Builder
		host := hostFor(t, e, `
variable "token" {}
resource "terraform_data" "a" { for_each = toset([var.token]) }`, "TF_LOG=trace")
		host.EngineLog = &log
		result := apply(t, host, arguments.Secret("token", "planted-token"))
		if text := log.String(); !strings.Contains(text, `terraform_data.a["`) || strings.Contains(text, "planted-token") || result.Diagnostics != nil {
			t.Errorf("diagnostics %v, and a log of %d bytes that has the secret %d times", result.Diagnostics, len(text), strings.Count(text, "planted-token"))
		}
	})
}
