//go:build unix

package broker_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/provider/broker"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
)

func (p *project) open(step engine.Step) error {
	session, err := p.broker.Open(p.Context(), p.request(step, "saved.plan"), p.options)
	if session != nil {
		session.Close(p.Context(), true, nil)
	}
	return err
}

// ownPackage replaces the link to the shared mirror with a copy, and returns the program's path.
func (p *project) ownPackage() string {
	program := testprovider.Binary(filepath.Join(p.dir, ".terraform", "providers"), testprovider.Protocol6)
	p.must(os.Remove(filepath.Dir(program)))
	p.must(os.CopyFS(filepath.Dir(program), os.DirFS(filepath.Dir(testprovider.Binary(mirror, testprovider.Protocol6)))))
	// The hash of a file is remembered only once its timestamp is in the past.
	time.Sleep(50 * time.Millisecond)
	return program
}

// alter changes one byte of a file, and keeps its size, inode and time of modification.
func (p *project) alter(path string) {
	info, err := os.Stat(path)
	p.must(err)
	var f *os.File
	// A process that another test forked may hold the file for an instant.
	p.eventually("the file can be written", func() bool {
		f, err = os.OpenFile(path, os.O_RDWR, 0)
		return err == nil
	})
	last := make([]byte, 1)
	_, err = f.ReadAt(last, info.Size()-1)
	p.must(err)
	_, err = f.WriteAt([]byte{^last[0]}, info.Size()-1)
	p.must(errors.Join(err, f.Close(), os.Chtimes(path, info.ModTime(), info.ModTime())))
}

func (p *project) cacheFiles() (paths []string) {
	p.must(filepath.WalkDir(p.options.CacheDir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func (p *project) cached(kind string) (n int) {
	for _, path := range p.cacheFiles() {
		if strings.HasPrefix(filepath.Base(path), kind+"-") {
			n++
		}
	}
	return n
}

func TestAlteredProviderIsRefused(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(p *project, program string){
		"one byte": (*project).alter,
		"a file added": func(p *project, program string) {
			p.must(os.WriteFile(filepath.Join(filepath.Dir(program), "terraform-provider-test"), []byte("#!/bin/sh\n"), 0o700))
		},
		"the lock file": func(p *project, _ string) {
			text, err := os.ReadFile(filepath.Join(p.dir, ".terraform.lock.hcl"))
			p.must(err)
			p.write(".terraform.lock.hcl", regexp.MustCompile(`h1:[^"]+`).ReplaceAllString(string(text), "h1:"+strings.Repeat("A", 43)+"="))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testProject(t, testenv.Terraform, testprovider.Protocol6, oneThing)
			program := p.ownPackage()
			p.equal("status", p.plan(true).Status, 0)
			p.equal("remembered hashes", p.cached("hash"), 1)
			p.drainCalls()
			change(p, program)
			for _, step := range []engine.Step{engine.Plan, engine.Show} {
				var mismatch *broker.MismatchError
				if err := p.open(step); !errors.As(err, &mismatch) || mismatch.Address != testprovider.Address {
					t.Errorf("%s: got %v, want a mismatch", step, err)
				}
			}
			p.equal("what the altered program did", p.drainCalls(), calls{})
			p.equal("the plain engine's status", p.plan(false).Status, 1)
		})
	}
}

func TestProviderAlteredDuringARunIsNotStarted(t *testing.T) {
	t.Parallel()
	p := testProject(t, testenv.Terraform, testprovider.Protocol6, scenarios()[0].files["main.tf"])
	program := p.ownPackage()
	p.between = func() { p.must(os.WriteFile(program+".extra", nil, 0o600)) }
	if o := p.plan(true); o.Status == 0 || !strings.Contains(o.Unsure, "changed during the run") {
		t.Errorf("got %+v", o)
	}
	p.equal("processes", len(p.drainCalls()), 1)
}

func TestUnsureStepsGoThePlainWay(t *testing.T) {
	t.Parallel()
	lockFile := func(pattern, with string) func(*project) {
		return func(p *project) {
			text, err := os.ReadFile(filepath.Join(p.dir, ".terraform.lock.hcl"))
			p.must(err)
			p.write(".terraform.lock.hcl", regexp.MustCompile(pattern).ReplaceAllString(string(text), with))
		}
	}
	program := func(script string) func(*project) {
		return func(p *project) {
			own := p.TempDir()
			path := testprovider.Binary(own, testprovider.Protocol6)
			testenv.Write(p.T, filepath.Dir(path), filepath.Base(path), "#!/bin/sh\n"+script+"\n")
			p.must(errors.Join(os.Chmod(path, 0o700), os.RemoveAll(filepath.Join(p.dir, ".terraform")), os.Remove(filepath.Join(p.dir, ".terraform.lock.hcl"))))
			p.run("init", "-plugin-dir", own)
		}
	}
	for _, c := range []struct {
		reason string
		change func(*project)
	}{
		{"development overrides", func(p *project) {
			p.write("dev.tfrc", "provider_installation {\n  dev_overrides {\n    \"example.com/tfrun/test\" = \"/nowhere\"\n  }\n}\n")
			p.env = append(p.env, "TF_CLI_CONFIG_FILE="+filepath.Join(p.dir, "dev.tfrc"))
		}},
		{"TF_LOG is set", func(p *project) { p.env = append(p.env, "TF_LOG=debug") }},
		{"TF_REATTACH_PROVIDERS is set", func(p *project) { p.env = append(p.env, "TF_REATTACH_PROVIDERS={}") }},
		{"configuration cannot be read", func(p *project) { p.write("broken.tf", "resource {") }},
		{"module absent is not installed", func(p *project) { p.write("more.tf", `module "absent" { source = "./absent" }`) }},
		{"does not allow", func(p *project) { p.write("versions.tf", requiring("~> 5")) }},
		{"does not allow", func(p *project) { p.write("main.tf", `provider "test" { version = "< 6.0.0" }`) }},
		{"does not allow", func(p *project) { p.write("versions.tf", requiring("99999999999999999999999")) }},
		{"it is not installed", func(p *project) { p.must(os.RemoveAll(filepath.Join(p.dir, ".terraform"))) }},
		{"no checksum", lockFile(`h1:`, "zh:")},
		{"lock file cannot be read", lockFile(`provider "`, "{")},
		{"incompatible API version", program(`echo "1|7|unix|$PLUGIN_UNIX_SOCKET_DIR/s|grpc"; exec sleep 60`)},
		{"did not start", program("exit 1")},
		{"cache cannot be used", func(p *project) { p.options.CacheDir = filepath.Join(p.dir, "main.tf") }},
	} {
		t.Run(c.reason, func(t *testing.T) {
			t.Parallel()
			p := testProject(t, testenv.Terraform, testprovider.Protocol6, oneThing)
			c.change(p)
			var unsure *broker.UnsureError
			if err := p.open(engine.Plan); !errors.As(err, &unsure) || !strings.Contains(err.Error(), c.reason) {
				t.Errorf("got %v", err)
			}
			p.equal("providers left running", p.drainCalls().alive(), []int(nil))
		})
	}
}

// This is why the broker checks version constraints itself.
func TestEngineSkipsConstraintsOfReattachedProviders(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		p := testProject(t, e, testprovider.Protocol6, oneThing)
		p.between = func() { p.write("versions.tf", requiring("~> 5")) }
		brokered, _ := p.step(true, engine.Plan, "", "plan", "-json")
		p.equal("brokered status", brokered.Status, 0)
		p.equal("plain status", p.plan(false).Status, 1)
	})
}

func TestTypeThatArrivesLateIsNoticed(t *testing.T) {
	t.Parallel()
	for name, late := range map[string]string{
		"test_widget":  `resource "test_widget" "b" { name = "b" }`,
		"test_process": `data "test_process" "b" { variable = "HOME" }`,
	} {
		for _, where := range []string{"state", "configuration"} {
			t.Run(name+" in the "+where, func(t *testing.T) {
				t.Parallel()
				testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
					p := testProject(t, e, testprovider.Protocol6, oneThing)
					p.between = func() {
						if p.write("main.tf", oneThing+late); where == "state" {
							p.apply()
							p.write("main.tf", oneThing)
						}
					}
					if o := p.plan(true); !strings.Contains(o.Unsure, name) {
						t.Errorf("got %+v", o)
					}
				})
			})
		}
	}
}

func TestUnreadableStateGetsTheWholeSchema(t *testing.T) {
	t.Parallel()
	const encrypted = `
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "correct horse battery staple"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
    plan { method = method.aes_gcm.m }
  }
}
`
	p := testProject(t, testenv.OpenTofu, testprovider.Protocol6, encrypted+`resource "test_widget" "old" { name = "old" }`)
	p.apply()
	p.write("main.tf", encrypted+oneThing)
	p.equal("changes", p.agree().changes(), []string{"test_thing.a [create] north", "test_widget.old [delete]"})
}

func TestVerdictThatRestsOnAFileIsChecked(t *testing.T) {
	t.Parallel()
	p := testProject(t, testenv.Terraform, testprovider.Protocol6, strings.Replace(oneThing, `region = "north"`, `key_file = "key.pem"`, 1))
	p.write("key.pem", "")
	p.equal("status", p.plan(true).Status, 0)
	p.must(os.Remove(filepath.Join(p.dir, "key.pem")))
	if o := p.plan(true); !strings.Contains(o.Unsure, "no longer accepts") {
		t.Errorf("got %+v", o)
	}
	p.equal("diagnostics", p.agree().summaries(), []string{"No such key file"})

	p.write("key.pem", "")
	p.equal("status", p.plan(true).Status, 0)
	p.must(os.Remove(filepath.Join(p.dir, "key.pem")))
	o, _ := p.step(true, engine.Validate, "", "validate", "-json")
	p.equal("validate", o.summaries(), []string{"No such key file"})
}

func TestCrashedProvider(t *testing.T) {
	t.Parallel()
	p := testProject(t, testenv.Terraform, testprovider.Protocol6, oneThing)
	p.must(p.cloud.Crash(testprovider.Plan, "a"))
	if o := p.plan(true); !strings.Contains(o.Unsure, "stopped answering") {
		t.Errorf("plan: got %+v", o)
	}
	p.must(errors.Join(p.cloud.Heal(testprovider.Plan, "a"), p.cloud.Crash(testprovider.Create, "a")))
	p.plan(true)
	o, _ := p.step(true, engine.Apply, "saved.plan", "apply", "-json", "saved.plan")
	if o.Status == 0 || !strings.Contains(o.Unsure, "panic: the test provider was told to crash") {
		t.Errorf("apply: got %+v", o)
	}
}

func TestWarmRunSkipsTheRepeatedWork(t *testing.T) {
	t.Parallel()
	schema := []string{"GetSchema", "GetProviderSchema"}
	validate := []string{"PrepareProviderConfig", "ValidateProviderConfig"}
	for version, warmSchemaCalls := range map[string]int{testprovider.Protocol6: 0, testprovider.Protocol5: 0, testprovider.Legacy: 1} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p := testProject(t, testenv.Terraform, version, oneThing)
			work := func() [3]int {
				p.equal("status", p.plan(true).Status, 0)
				made := p.drainCalls()
				p.equal("providers left running", made.alive(), []int(nil))
				return [3]int{len(made), made.count(schema...), made.count(validate...)}
			}
			p.equal("cold: processes, schemas, validations", work(), [3]int{1, 1, 1})
			p.equal("warm", work(), [3]int{1, warmSchemaCalls, 0})
			p.env = append(p.env, "OLDPWD=/elsewhere", "TF_VAR_unused=1")
			p.equal("after an incidental change", work(), [3]int{1, warmSchemaCalls, 0})
			p.env = append(p.env, "PROFILE=other")
			p.equal("in another environment", work(), [3]int{1, 1, 1})
			p.equal("schemas stored", p.cached("schema"), 1)
		})
	}
}

func TestOnlyTypesInUseAreServed(t *testing.T) {
	t.Parallel()
	p := testProject(t, testenv.Terraform, testprovider.Protocol6, oneThing)
	_, served := p.step(true, engine.Plan, "", "providers", "schema", "-json")
	p.equal("types", regexp.MustCompile(`"test_\w+"|"shout"`).FindAllString(served, -1), []string{`"test_thing"`, `"shout"`, `"test_thing"`})
}

func TestCacheAndSocketsArePrivateAndHoldNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-hunter2"
	p := testProject(t, testenv.Terraform, testprovider.Protocol5, strings.Replace(oneThing, `region = "north"`, `token = "`+secret+`"`, 1))
	p.env = append(p.env, "API_KEY="+secret)
	p.plan(true)
	p.equal("verdicts, for this machine and for others", p.cached("valid"), 2)
	session, err := p.broker.Open(t.Context(), p.request(engine.Show, "saved.plan"), p.options)
	p.must(err)
	socketDir := filepath.Dir(session.Endpoints()[0].Socket)
	files := p.cacheFiles()
	for _, path := range append(files, socketDir, filepath.Dir(files[0])) {
		info, err := os.Stat(path)
		p.must(err)
		if text, _ := os.ReadFile(path); info.Mode().Perm()&0o077 != 0 || bytes.Contains(text, []byte(secret)) {
			t.Errorf("%s has mode %v, or holds the secret", path, info.Mode())
		}
	}
	session.Close(t.Context(), true, nil)
	if _, err := os.Stat(socketDir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the socket's folder is left: %v", err)
	}
}

func TestDamagedCacheIsRebuilt(t *testing.T) {
	t.Parallel()
	p := testProject(t, testenv.OpenTofu, testprovider.Protocol6, oneThing)
	want := p.agree()
	for name, damage := range map[string]func(path string){
		"altered":   p.alter,
		"truncated": func(path string) { p.must(os.Truncate(path, 3)) },
		"a folder":  func(path string) { p.must(errors.Join(os.Remove(path), os.Mkdir(path, 0o700))) },
	} {
		for _, only := range []string{"schema-", ""} {
			for _, path := range p.cacheFiles() {
				if strings.HasPrefix(filepath.Base(path), only) {
					damage(path)
				}
			}
			p.drainCalls()
			p.equal(name, p.plan(true), want)
			p.equal(name+": schema requests by plan and show", p.drainCalls().count("GetProviderSchema"), 1)
		}
	}
}

func TestConcurrentRunsShareACache(t *testing.T) {
	t.Parallel()
	shared, cache := &broker.Broker{}, t.TempDir()
	t.Cleanup(shared.Close)
	var runs sync.WaitGroup
	for i, region := range []string{"a", "b", "c", "d"} {
		runs.Go(func() {
			t.Run(region, func(t *testing.T) {
				p := testProject(t, testenv.Both[i%2], testprovider.Protocol6, strings.Replace(oneThing, "north", region, 1))
				// The cache is too small for all of them, so they also evict each other's entries.
				p.options.CacheDir, p.options.MaxCacheBytes = cache, 256<<10
				if i >= 2 {
					// A ready provider outlives this subtest, so it must not write in its folder.
					p.broker, p.options.MaxReady, p.env = shared, 1, append(p.env, testprovider.EnvCalls+"=")
				}
				for range 3 {
					p.equal("changes", p.plan(true).changes(), []string{"test_thing.a [create] " + region})
				}
			})
		})
	}
	runs.Wait()
}

func TestCancelledOpenLeavesNothing(t *testing.T) {
	t.Parallel()
	p := testProject(t, testenv.Terraform, testprovider.Protocol6, oneThing)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if session, err := p.broker.Open(ctx, p.request(engine.Plan, ""), p.options); session != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v", session, err)
	}
	p.equal("providers left running", p.drainCalls().alive(), []int(nil))
}
