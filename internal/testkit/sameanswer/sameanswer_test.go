package sameanswer

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tfrun-sdk/tfrun/clicmd"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

const plainSide = "the plain engine"

var (
	everyEngine = flag.Bool("every-engine", false, "play the core scenes on every minor version, and every scene with the broker off too")

	// coreEngines play the core scenes. The build tag servers adds more.
	coreEngines = []testenv.Engine{testenv.Terraform, testenv.OpenTofu19}
)

// TestMain also puts this binary on PATH as tfrun.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tfrun": func() { os.Exit(clicmd.Main(os.Args[1:])) }})
}

func TestCore(t *testing.T) {
	t.Parallel()
	engines := coreEngines
	if *everyEngine {
		engines = testenv.EveryMinor
	}
	compareAll(t, "core", func(s scene) []testenv.Engine { return s.allowed(engines) })
}

func TestFeatures(t *testing.T) {
	t.Parallel()
	compareAll(t, "features", newestAllowed)
}

func newestAllowed(s scene) []testenv.Engine { return newestOfEach(s.allowed(testenv.Installed)) }

func compareAll(t *testing.T, folder string, enginesFor func(scene) []testenv.Engine) {
	for _, s := range readScenes(t, folder) {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			engines := enginesFor(s)
			if len(engines) == 0 {
				t.Fatal("no engine can play the scene")
			}
			testenv.Each(t, engines, func(t *testing.T, e testenv.Engine) { compare(t, s, e) })
		})
	}
}

// compare plays the sides at once, since a remote run is mostly waiting.
func compare(t *testing.T, s scene, e testenv.Engine, more ...*player) {
	players := append([]*player{newPlayer(t, s, e, plainSide), newPlayer(t, s, e, "tfrun")}, more...)
	if _, hasModules := s.setting("modules"); *everyEngine || hasModules || usesProviders(s) {
		players = append(players, newPlayer(t, s, e, "tfrun without the broker", "TFRUN_BROKER=off"))
	}
	failures := make([]error, len(players))
	var playing sync.WaitGroup
	for i, p := range players {
		playing.Go(func() { failures[i] = p.play(s) })
	}
	playing.Wait()
	if err := errors.Join(failures...); err != nil {
		t.Error(err)
	}
	for _, p := range players[1:] {
		if difference := firstDifference(players[0].seen, p.seen); difference != "" {
			t.Fatalf("%s differs %s\nIt printed:\n%s", p.name, difference, &p.log)
		}
	}
}

// usesProviders reports whether the scene gives the broker anything to do.
func usesProviders(s scene) bool {
	return slices.ContainsFunc(s.files, func(f txtar.File) bool {
		return slices.ContainsFunc([]string{`"null_`, `"local_`, `"random_`, `"time_`, `"tls_`, `"aws_`}, func(prefix string) bool {
			return strings.Contains(string(f.Data), prefix)
		})
	})
}

// firstDifference describes all that differs after the first command where anything does.
func firstDifference(plain, got []observation) string {
	for i := range min(len(plain), len(got)) {
		var found []byte
		names := slices.Concat(slices.Collect(maps.Keys(plain[i].facts)), slices.Collect(maps.Keys(got[i].facts)))
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			found = append(found, diff.Diff("plain "+name, []byte(plain[i].facts[name]+"\n"), "tfrun "+name, []byte(got[i].facts[name]+"\n"))...)
		}
		for _, summary := range plain[i].warnings {
			if !slices.Contains(got[i].warnings, summary) {
				found = fmt.Appendf(found, "it lacks the warning %q\n", summary)
			}
		}
		if found != nil {
			return fmt.Sprintf("after `%s`:\n%s", plain[i].command, found)
		}
	}
	return ""
}
