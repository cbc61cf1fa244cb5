//go:build unix

package broker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
)

// questions plans, and counts the requests for the schema and for a verdict.
func (p *project) questions() int {
	p.Helper()
	p.drainCalls()
	p.equal("changes", p.plan(true).changes(), []string{"test_thing.a [create] north"})
	return p.drainCalls().count("GetProviderSchema", "ValidateProviderConfig")
}

func TestCachesFollowTheProviderToAnotherJob(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		p := testProject(t, e, testprovider.Protocol6, oneThing)
		shared := p.env
		job := func(n int, more ...string) {
			p.dir = testenv.Dir(t, requiring(testprovider.Protocol6)+oneThing)
			p.env = slices.Concat(shared, more, []string{
				fmt.Sprint("CI_JOB_ID=", n), fmt.Sprint("HOSTNAME=runner-", n), "HOME=" + t.TempDir(), "PWD=" + p.dir,
				fmt.Sprint("TEST_SESSION_TOKEN=a-long-random-text-", n),
			})
			p.init()
		}
		job(1, "TEST_ZONE=a")
		p.equal("the first job", p.questions(), 2)
		job(2, "TEST_ZONE=a")
		p.equal("the second job", p.questions(), 0)

		restored := filepath.Join(t.TempDir(), "restored")
		p.must(os.CopyFS(restored, os.DirFS(p.options.CacheDir)))
		p.must(os.Chmod(filepath.Join(restored, "v2"), 0o755))
		p.options.CacheDir = restored
		job(3, "TEST_ZONE=a")
		p.equal("a job with a copy of the cache", p.questions(), 0)
		job(4, "TEST_ZONE=b")
		p.equal("a job with another value for the provider", p.questions(), 2)
	})
}

// A reader of the cache can run the provider with any guess at a password. No entry may tell the right one from a wrong one.
func TestTheCacheConfirmsNoGuess(t *testing.T) {
	t.Parallel()
	const inSettings = "provider \"test\" {\n  cloud = %q\n  token = %q\n}\nresource \"test_thing\" \"a\" { name = \"a\" }"
	p := testProject(t, testenv.Terraform, testprovider.Protocol6, oneThing)
	shared := p.env
	entries := func(key, password string) (names []string) {
		p.options.CacheDir = filepath.Join(t.TempDir(), "cache")
		p.options.Key = key
		p.env = append(slices.Clip(shared), "TEST_PASSWORD="+password, "TEST_ODD="+password)
		p.write("main.tf", fmt.Sprintf(inSettings, password, password))
		p.equal("status", p.plan(true).Status, 0)
		for _, path := range p.cacheFiles() {
			names = append(names, filepath.Base(path))
		}
		return names
	}
	owners := entries("the owner's key", "hunter2")
	found := func(guess string) []string {
		return slices.DeleteFunc(entries("the reader's key", guess), func(name string) bool { return !slices.Contains(owners, name) })
	}
	p.equal("what the right guess finds, and a wrong one", found("hunter2"), found("hunter3"))
}

func TestAnotherMachineNeedsNoKey(t *testing.T) {
	t.Parallel()
	settings := "provider \"test\" {\n  region = \"north\"\n  token = \"%s\"\n}\nresource \"test_thing\" \"a\" { name = \"a\" }"
	p := testProject(t, testenv.OpenTofu, testprovider.Protocol6, fmt.Sprintf(settings, "first"))
	p.env = slices.DeleteFunc(p.env, func(entry string) bool { return strings.HasPrefix(entry, "TEST_CLOUD=") })
	p.cloud = testprovider.Cloud(filepath.Join(p.dir, "cloud"))
	p.equal("the first job", p.questions(), 2)
	p.write("main.tf", fmt.Sprintf(settings, "second"))
	p.equal("another token on this machine", p.questions(), 1)
	p.options.Key = "another machine's"
	p.equal("a job on another machine", p.questions(), 0)
}

func TestSchemaThatDependsOnAVariablesValue(t *testing.T) {
	t.Parallel()
	unnamed := strings.ToUpper(testprovider.EnvRelaxed)
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		p := testProject(t, e, testprovider.Protocol6, oneThing)
		p.env = append(p.env, testprovider.EnvStrict+"=", unnamed+"=yes")
		p.equal("status", p.plan(true).Status, 0)
		p.env = append(p.env, testprovider.EnvStrict+"=1")
		p.equal("a name that the binary holds", p.agree().summaries(), []string{"Missing required argument"})

		// With a name that it does not hold, the first plan is doubted, and so is made again the plain way.
		for _, c := range []struct {
			value     string
			summaries []string
		}{{"no", []string{"Missing required argument"}}, {"yes", nil}} {
			p.env = append(p.env, testprovider.EnvStrict+"=", unnamed+"="+c.value)
			if o := p.plan(true); !strings.Contains(o.Unsure, "its schema here differs") {
				t.Errorf("%s: got %+v", c.value, o)
			}
			p.equal(c.value, p.agree().summaries(), c.summaries)
		}
	})
}
