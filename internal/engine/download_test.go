package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/testkit/mirrortest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// downloadRequest has an empty PATH and an empty cache, and prefers the engine.
func downloadRequest(t *testing.T, e testenv.Engine, mirror *mirrortest.Mirror, constraint string) engine.Request {
	return engine.Request{
		Dir: t.TempDir(), Prefer: e.Name,
		Env:         testenv.Env(t, "PATH="+t.TempDir(), "TFRUN_CACHE_DIR="+t.TempDir()),
		Constraints: func(string) []string { return []string{constraint} },
		Download:    &engine.Download{Mirror: mirror.URL, PublicKey: mirror.PublicKey},
	}
}

func requireNoDownload(t *testing.T, request engine.Request, refusal string) {
	t.Helper()
	found, err := engine.Find(t.Context(), request)
	if diags.KindOf(err) != diags.KindEngineVersion || !strings.Contains(strings.ToLower(err.Error()), refusal) {
		t.Errorf("got %v and %v, want a refusal with %q", found, err, refusal)
	}
	if left, _ := os.ReadDir(filepath.Join(engine.CacheDir(request.Env), "engines-v1")); len(left) > 0 {
		t.Errorf("left in the cache: %v", left)
	}
}

func TestDownloadTakesTheNewestThatFits(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		for _, named := range []string{"", e.Name, e.Name + "@" + e.Version} {
			// As text, 1.9.0 would be the newest.
			mirror := mirrortest.New(t, e, mirrortest.Sound, "1.9.0", "1.30.0", "1.19.0-beta1", "1.10.0")
			request := downloadRequest(t, e, mirror, ">= 1.9, < 1.20")
			request.Named, request.Download.Mirror = named, mirror.URL+"/"
			notices := 0
			request.Download.Notify = func(string) { notices++ }

			first, err := engine.Find(t.Context(), request)
			asked := mirror.Requests()
			if err != nil || first.Name != e.Name || !strings.HasPrefix(first.Path, engine.CacheDir(request.Env)) || !strings.Contains(asked[len(asked)-1], "_"+e.Version+"_") {
				t.Fatalf("named %q: got %v and %v, after %v", named, first, err, asked)
			}
			second, err := engine.Find(t.Context(), request)
			if err != nil || second.Path != first.Path || notices != 1 || len(mirror.Requests()) != len(asked) {
				t.Errorf("named %q, second use: got %v and %v, after %d notices and %v", named, second, err, notices, mirror.Requests())
			}
		}
	})
}

func TestCachedDownloadMustFit(t *testing.T) {
	t.Parallel()
	request := downloadRequest(t, testenv.Terraform, mirrortest.New(t, testenv.Terraform, mirrortest.Sound), ">= 1.3")
	request.Named = "terraform"
	if _, err := engine.Find(t.Context(), request); err != nil {
		t.Fatal(err)
	}
	older := downloadRequest(t, testenv.Terraform15, mirrortest.New(t, testenv.Terraform15, mirrortest.Sound), "~> 1.5.0")
	older.Named, older.Env = request.Named, request.Env
	if found, err := engine.Find(t.Context(), older); err != nil || found.Version != testenv.Terraform15.Version {
		t.Errorf("got %v and %v", found, err)
	}
}

func TestDownloadRefusals(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		for fault, refusal := range map[mirrortest.Fault]string{mirrortest.BadChecksum: "checksum", mirrortest.BadSignature: "signature"} {
			requireNoDownload(t, downloadRequest(t, e, mirrortest.New(t, e, fault), ">= 1.3"), refusal)
		}

		mirror := mirrortest.New(t, e, mirrortest.Sound, "1.30.0")
		request := downloadRequest(t, e, mirror, "< 1.20")
		request.Download.PublicKey = "" // the makers' key did not sign this
		requireNoDownload(t, request, "signature")
		requireNoDownload(t, downloadRequest(t, e, mirror, ">= 2"), "downloading one failed: no ")
		// That release is well signed, and holds an engine of another version.
		requireNoDownload(t, downloadRequest(t, e, mirror, ">= 1.30"), e.Version)
	})
}
