package clicmd_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/mirrortest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/streamtest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/views"
)

func TestDownload(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		mirror, cache, dir := mirrortest.New(t, e, mirrortest.Sound, "1.9.0", "1.30.0"), t.TempDir(), t.TempDir()
		file, title := "main.tf", "Terraform"
		if e.Name == "tofu" {
			file, title = "main.tofu", "OpenTofu"
		}
		testenv.Write(t, dir, file, "terraform { required_version = \"< 1.20\" }\noutput \"a\" { value = 1 }\n")
		env := testenv.Env(t, "PATH="+t.TempDir(), "TFRUN_CACHE_DIR="+cache, "TFRUN_DOWNLOAD=",
			"TFRUN_DOWNLOAD_MIRROR="+mirror.URL, "TFRUN_DOWNLOAD_KEY="+mirror.PublicKey)
		plan := func(extra ...string) (views.Result, string) {
			t.Helper()
			var stderr bytes.Buffer
			cmd := folder{t, dir, append(env, extra...)}.command("plan", "-json")
			cmd.Stderr = &stderr
			stdout, _ := cmd.Output() // the result has the status
			result, err := streamtest.Check(string(stdout))
			if err != nil {
				t.Fatalf("%v\n%s", err, &stderr)
			}
			return result, stderr.String()
		}

		off, _ := plan("TFRUN_DOWNLOAD=off")
		// The variables are the program's: an SDK host opts in by Host.Download alone.
		_, err := command.Version{Host: command.Host{Dir: dir, Env: env}}.Run(t.Context())
		cached, _ := os.ReadDir(cache)
		if off.ErrorKind != diags.KindEngineVersion || diags.KindOf(err) != diags.KindEngineVersion || len(mirror.Requests())+len(cached) > 0 {
			t.Fatalf("without opting in: %v and %v, after %v, with %v in the cache", off.Err(), err, mirror.Requests(), cached)
		}

		result, stderr := plan()
		if result.Err() != nil || !result.Changed || !strings.Contains(stderr, "Downloading "+title+" into "+cache) {
			t.Fatalf("first use: %v\n%s", result.Err(), stderr)
		}
		asked := len(mirror.Requests())
		if result, stderr = plan(); result.Err() != nil || stderr != "" || len(mirror.Requests()) != asked {
			t.Errorf("second use: %v, after %v\n%s", result.Err(), mirror.Requests(), stderr)
		}
	})
}
