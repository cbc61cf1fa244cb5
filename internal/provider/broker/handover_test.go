//go:build unix

package broker_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testprovider"
)

// mostAtOnce returns the most providers that were seen running while work ran.
func (p *project) mostAtOnce(work func()) (most int) {
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			most = max(most, len(p.peekCalls().alive()))
			select {
			case <-done:
				return
			case <-time.After(2 * time.Millisecond):
			}
		}
	})
	work()
	close(done)
	watcher.Wait()
	return most
}

func TestPlanToDestroyRunsEachProviderOnceAtATime(t *testing.T) {
	t.Parallel()
	var config string
	for _, region := range []string{"a", "b", "c", "d"} {
		config += fmt.Sprintf(`
provider "test" {
  alias  = "%s"
  region = "%[1]s"
}
resource "test_thing" "%[1]s" {
  provider = test.%[1]s
  name     = "%[1]s"
}`, region)
	}
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		p := testProject(t, e, testprovider.Protocol6, config)
		p.apply()
		p.drainCalls()
		most := p.mostAtOnce(func() { p.equal("changes", len(p.plan(true, "-destroy").changes()), 4) })
		p.equal("providers configured", p.drainCalls().count("ConfigureProvider"), 8)
		p.equal("providers at once", most, 4)
	})
}

// The second alias is configured after the first has worked, and the first works again after that.
func TestAliasWithEqualSettingsKeepsItsConfiguration(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		p := testProject(t, e, testprovider.Protocol6, oneThing+`
provider "test" {
  alias  = "twin"
  region = test_thing.a.region
}
resource "test_thing" "b" {
  provider = test.twin
  name     = "b"
}
resource "test_thing" "c" { name = "c-${test_thing.b.region}" }`)
		got := p.plan(true)
		p.equal("doubt", got.Unsure, "")
		p.equal("changes", got.changes(), []string{"test_thing.a [create] north", "test_thing.b [create] north", "test_thing.c [create] north"})
		p.equal("providers configured", p.drainCalls().count("ConfigureProvider"), 3)
	})
}
