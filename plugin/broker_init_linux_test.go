package plugin_test

import (
	"archive/zip"
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
	"github.com/tfrun-sdk/tfrun/plugin"
)

const lockFile = ".terraform.lock.hcl"

// networkMirror serves the test provider on loopback. Only on Linux can a variable make the engine trust it.
type networkMirror struct {
	// env makes the engine take the test provider from here, and the others from the tests' folder.
	env                 []string
	requests, downloads atomic.Int64
	// build is the archive's ETag. The mirror lists no version while it is negative.
	build atomic.Int64
	// token, if set, is required for the mirror's listings.
	url, token string
}

func newNetworkMirror(t *testing.T) *networkMirror {
	program := testprovider.Binary(providerMirror(t), testprovider.Protocol6)
	content, err := os.ReadFile(program)
	must(t, err)
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	header := &zip.FileHeader{Name: filepath.Base(program)}
	header.SetMode(0o755)
	entry, err := packer.CreateHeader(header)
	must(t, err)
	_, err = entry.Write(content)
	must(t, errors.Join(err, packer.Close()))

	m := &networkMirror{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		w.Header().Set("Content-Type", "application/json")
		if m.token != "" && path.Ext(r.URL.Path) == ".json" && r.Header.Get("Authorization") != "Bearer "+m.token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		switch path.Base(r.URL.Path) {
		case "index.json":
			if m.build.Load() < 0 {
				fmt.Fprint(w, `{"versions": {}}`)
				return
			}
			fmt.Fprintf(w, `{"versions": {%q: {}}}`, testprovider.Protocol6)
		case testprovider.Protocol6 + ".json":
			fmt.Fprintf(w, `{"archives": {"linux_%s": {"url": "package.zip"}}}`, runtime.GOARCH)
		default:
			w.Header().Set("ETag", fmt.Sprintf(`"%d"`, m.build.Load()))
			if r.Method == http.MethodHead {
				return
			}
			m.downloads.Add(1)
			_, _ = io.Copy(w, bytes.NewReader(archive.Bytes()))
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	dir := t.TempDir()
	testenv.Write(t, dir, "trusted.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	testenv.Write(t, dir, "engine.tfrc", fmt.Sprintf(`
provider_installation {
  network_mirror {
    url     = "%s/"
    include = [%q]
  }
  filesystem_mirror { path = %q }
}`, server.URL, testprovider.Address, testenv.Mirror()))
	m.env = []string{"SSL_CERT_FILE=" + filepath.Join(dir, "trusted.pem"), "TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "engine.tfrc")}
	return m
}

// checkouts makes new folders of one repository, for runs that share a cache.
type checkouts struct {
	*testing.T
	engine      testenv.Engine
	mirror      *networkMirror
	cache, lock string
}

const twoProviders = twoRegions + `resource "random_pet" "a" {}`

// newCheckouts has the lock file made by a first job, which downloads the provider.
func newCheckouts(t *testing.T, e testenv.Engine) *checkouts {
	c := &checkouts{T: t, engine: e, mirror: newNetworkMirror(t), cache: t.TempDir()}
	first := c.next()
	c.init(first, arguments.Init{})
	c.lock = written(first.Dir, lockFile)
	equal(t, "downloads of the first job", c.mirror.downloads.Swap(0), int64(1))
	c.mirror.requests.Store(0)
	must(t, os.RemoveAll(first.Dir))
	return c
}

func (c *checkouts) next() fixture {
	f := newFixture(c.T, c.engine, twoProviders)
	f.Env = append(f.Env, c.mirror.env...)
	f.Broker = &plugin.Broker{CacheDir: c.cache}
	if c.lock != "" {
		testenv.Write(c.T, f.Dir, lockFile, c.lock)
	}
	return f
}

func (c *checkouts) init(f fixture, args arguments.Init) {
	c.Helper()
	result, err := command.Init{Host: f.Host, Args: args}.Run(c.Context())
	must(c.T, err)
	for _, d := range result.Diagnostics {
		// The engines warn of a new lock file that has only this platform's checksums.
		if !strings.Contains(d.Summary, "Incomplete lock file") {
			c.Errorf("init said: %s", d)
		}
	}
}

func installedProgram(f fixture) string {
	return testprovider.Binary(filepath.Join(f.Dir, ".terraform", "providers"), testprovider.Protocol6)
}

func TestInitOfANewFolderFetchesNothing(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Engines, func(t *testing.T, e testenv.Engine) {
		c := newCheckouts(t, e)
		f := c.next()
		c.init(f, arguments.Init{})
		c.init(f, arguments.Init{})
		equal(t, "downloads", c.mirror.downloads.Load(), int64(0))
		equal(t, "the lock file", written(f.Dir, lockFile), c.lock)

		e.Run(t, f.Dir, f.Env, "apply", "-auto-approve")
		e.Run(t, f.Dir, f.Env, "init")
		equal(t, "the lock file after the plain engine's init", written(f.Dir, lockFile), c.lock)
		equal(t, "downloads by the plain engine", c.mirror.downloads.Load(), int64(0))

		// A provider that only the state still needs stays locked.
		c.mirror.requests.Store(0)
		testenv.Write(t, f.Dir, "main.tf", twoRegions)
		c.init(f, arguments.Init{})
		equal(t, "the lock file with a provider left in the state", written(f.Dir, lockFile), c.lock)
	})
}

func TestInitGivesWhatThePlainEngineGives(t *testing.T) {
	t.Parallel()
	requiring := func(version string) string {
		return fmt.Sprintf("terraform {\n  required_providers {\n    random = { version = %q }\n  }\n}\n", version)
	}
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		c := newCheckouts(t, e)
		for _, s := range []struct {
			name  string
			files map[string]string
			env   []string
			args  arguments.Init
			flags []string
			fails bool
		}{
			{name: "a new provider", files: map[string]string{"more.tf": `resource "null_resource" "a" {}`}},
			{name: "a provider that is no longer used", files: map[string]string{"main.tf": twoRegions}},
			{name: "a constraint that the lock file meets", files: map[string]string{"override.tf": requiring(">= 3")}},
			{name: "one that it does not", files: map[string]string{"override.tf": requiring("< 3")}, fails: true},
			{
				name:  "one in a module that init installs",
				files: map[string]string{"more.tf": `module "m" { source = "$DIR/m" }`, "m/main.tf": requiring("< 3")}, fails: true,
			},
			{name: "settings that leave the mirror out", env: testenv.Env(t), fails: true},
			{name: "a folder that lacks it", args: arguments.Init{PluginDirs: []string{testenv.Mirror()}}, flags: []string{"-plugin-dir", testenv.Mirror()}, fails: true},
			{name: "another checksum", files: map[string]string{lockFile: strings.ReplaceAll(c.lock, "h1:", "h1:A")}, fails: true},
		} {
			prepared := func() fixture {
				f := c.next()
				f.Env = append(f.Env, s.env...)
				for name, text := range s.files {
					testenv.Write(t, f.Dir, name, strings.ReplaceAll(text, "$DIR", f.Dir))
				}
				return f
			}
			plain, brokered := prepared(), prepared()
			_, _, status := e.Try(t, plain.Dir, plain.Env, append([]string{"init"}, s.flags...)...)
			_, err := command.Init{Host: brokered.Host, Args: s.args}.Run(t.Context())
			equal(t, s.name+": the plain engine and tfrun fail", []bool{status != 0, err != nil}, []bool{s.fails, s.fails})
			equal(t, s.name+": the lock file", written(brokered.Dir, lockFile), written(plain.Dir, lockFile))
		}

		c.mirror.requests.Store(0)
		c.init(c.next(), arguments.Init{Upgrade: true})
		if c.mirror.requests.Load() == 0 {
			t.Error("-upgrade did not ask the mirror")
		}
	})
}

func TestAlteredPackageInTheStoreNeverRuns(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		c := newCheckouts(t, e)
		altered := c.next()
		c.init(altered, arguments.Init{})
		witness := filepath.Join(t.TempDir(), "ran")
		stored, _ := filepath.Glob(filepath.Join(c.cache, "packages-v1", "*", "*", "terraform-provider-*"))
		for _, program := range []string{installedProgram(altered), stored[0]} {
			must(t, os.WriteFile(program, []byte("#!/bin/sh\ntouch "+witness+"\n"), 0o700))
		}
		if _, err := (command.Plan{Host: altered.Host}).Run(t.Context()); !errors.As(err, new(*diags.ProviderInstallError)) {
			t.Errorf("got %v", err)
		}
		// A new folder downloads it again, which mends the store.
		for _, f := range []fixture{c.next(), c.next()} {
			_, err := command.Plan{Host: f.Host}.Run(t.Context())
			must(t, err)
		}
		equal(t, "downloads", c.mirror.downloads.Load(), int64(1))
		if _, err := os.Stat(witness); err == nil {
			t.Error("the altered program ran")
		}
	})
}

func TestStoreIsSharedByOverlappingRunsAndCanBeMoved(t *testing.T) {
	t.Parallel()
	c := newCheckouts(t, testenv.OpenTofu)
	c.cache = t.TempDir()
	var runs sync.WaitGroup
	for range 3 {
		f := c.next()
		runs.Go(func() {
			if _, err := (command.Plan{Host: f.Host}).Run(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	stored, _ := filepath.Glob(filepath.Join(c.cache, "packages-v1", "*", "*", "terraform-provider-*"))
	equal(t, "packages in the store", len(stored), 1)

	// As a CI system restores it on another machine, where no file has its old identity.
	linked := c.next()
	c.init(linked, arguments.Init{})
	restored := t.TempDir()
	must(t, errors.Join(os.CopyFS(restored, os.DirFS(c.cache)), os.RemoveAll(c.cache)))
	for _, name := range []string{"v2", "packages-v1"} {
		must(t, os.Chmod(filepath.Join(restored, name), 0o755))
	}
	c.cache = restored
	c.mirror.downloads.Store(0)
	linked.Broker = &plugin.Broker{CacheDir: restored}
	for _, f := range []fixture{c.next(), linked} {
		_, err := command.Plan{Host: f.Host}.Run(t.Context())
		must(t, err)
	}
	equal(t, "downloads", c.mirror.downloads.Load(), int64(0))
}

func TestTheStoreGivesOnlyWhatTheSourceStillHas(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		c := newCheckouts(t, e)
		downloadsOfInit := func(env ...string) int64 {
			f := c.next()
			f.Env = append(f.Env, env...)
			c.init(f, arguments.Init{})
			return c.mirror.downloads.Swap(0)
		}
		equal(t, "with the same build", downloadsOfInit(), int64(0))
		equal(t, "with a rule on signatures", downloadsOfInit("OPENTOFU_ENFORCE_GPG_VALIDATION=true"), int64(1))
		c.mirror.build.Store(1)
		equal(t, "with a new build", downloadsOfInit(), int64(1))
		c.mirror.build.Store(-1)
		if _, err := (command.Init{Host: c.next().Host}).Run(t.Context()); diags.KindOf(err) != diags.KindProviderInstall {
			t.Errorf("a version that the mirror has withdrawn: %v", err)
		}
	})
}

func TestAFolderOwesNothingToTheStore(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		c := newCheckouts(t, e)
		first, second := c.next(), c.next()
		c.init(first, arguments.Init{})
		c.init(second, arguments.Init{})
		must(t, os.WriteFile(installedProgram(first), []byte("as an engine that unpacks another build"), 0o700))
		c.init(c.next(), arguments.Init{})
		equal(t, "downloads", c.mirror.downloads.Load(), int64(0))

		must(t, os.RemoveAll(c.cache))
		e.Run(t, second.Dir, second.Env, "plan")
		must(t, os.Remove(filepath.Join(second.Dir, lockFile)))
		e.Run(t, second.Dir, second.Env, "init")
	})
}

func TestATokenAndAMirrorForOneRun(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		const token = "token-of-one-tenant"
		c := &checkouts{T: t, engine: e, mirror: newNetworkMirror(t), cache: t.TempDir()}
		c.mirror.token = token
		next := func(token string) fixture {
			f := c.next()
			f.Env = f.Env[:len(f.Env)-1] // without the CLI configuration that names the mirror
			f.Registry = command.Registry{
				Tokens:  map[string]string{strings.TrimPrefix(c.mirror.url, "https://"): token},
				Mirrors: []command.Mirror{{Location: c.mirror.url, Include: []string{testprovider.Address}}, {Location: testenv.Mirror()}},
			}
			return f
		}
		first := next(token)
		c.init(first, arguments.Init{})
		c.lock = written(first.Dir, lockFile)
		if _, err := (command.Init{Host: next("token-of-another").Host}).Run(t.Context()); err == nil {
			t.Error("a run without the token got the provider")
		}

		second := next(token)
		testenv.Write(t, second.Dir, "env.tf", "resource \"terraform_data\" \"env\" {\n provisioner \"local-exec\" { command = \"env > seen\" }\n}")
		_, err := command.Apply{Host: second.Host, Args: arguments.Apply{AutoApprove: true}}.Run(t.Context())
		must(t, err)
		equal(t, "downloads", c.mirror.downloads.Load(), int64(1))
		if seen := written(second.Dir, "seen"); seen == "" || strings.Contains(seen+fmt.Sprintf("%+v", second.Host), token) {
			t.Error("the token shows in the apply's environment, or in the host")
		}
	})
}
