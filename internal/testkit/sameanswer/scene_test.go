package sameanswer

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-version"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

type scene struct {
	name   string
	script []string
	files  []txtar.File
}

func readScenes(t *testing.T, folder string) (scenes []scene) {
	paths, _ := filepath.Glob(filepath.Join("testdata", folder, "*.txtar")) // the pattern is well formed
	if len(paths) == 0 {
		t.Fatalf("there are no scenes in %s", folder)
	}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		scenes = append(scenes, scene{name, strings.Split(string(archive.Comment), "\n"), archive.Files})
	}
	return scenes
}

// setting returns the rest of the line that starts with a word.
func (s scene) setting(word string) (rest string, found bool) {
	for _, line := range s.script {
		if first, rest, _ := strings.Cut(line, " "); first == word {
			return rest, true
		}
	}
	return "", false
}

// allowed picks the engines that can play the scene.
func (s scene) allowed(engines []testenv.Engine) []testenv.Engine {
	conditions, limited := s.setting("on")
	return slices.DeleteFunc(slices.Clone(engines), func(e testenv.Engine) bool { return limited && !matches(e, conditions) })
}

// matches reports whether the engine meets any of the conditions, such as "terraform>=1.4 tofu".
func matches(e testenv.Engine, conditions string) bool {
	return slices.ContainsFunc(strings.Fields(conditions), func(condition string) bool {
		constraint, named := strings.CutPrefix(condition, e.Name)
		return named && (constraint == "" || version.MustConstraints(version.NewConstraint(constraint)).Check(versionOf(e)))
	})
}

func versionOf(e testenv.Engine) *version.Version { return version.Must(version.NewVersion(e.Version)) }

// newestFirst sorts engines by name, Terraform first, and then by falling version.
func newestFirst(engines []testenv.Engine) []testenv.Engine {
	return slices.SortedFunc(slices.Values(engines), func(a, b testenv.Engine) int {
		if a.Name != b.Name {
			return strings.Compare(a.Name, b.Name)
		}
		return versionOf(b).Compare(versionOf(a))
	})
}

func newestOfEach(engines []testenv.Engine) []testenv.Engine {
	return slices.CompactFunc(newestFirst(engines), func(a, b testenv.Engine) bool { return a.Name == b.Name })
}
