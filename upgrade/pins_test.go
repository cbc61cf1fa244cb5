package upgrade_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/pins"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/upgrade"
)

func TestWriteRewritesEveryFileThatPinsAnEngine(t *testing.T) {
	t.Parallel()
	for _, target := range testenv.Both {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			// Each kind of file is alone in a root of its own.
			w := newWorld(t, nil)
			kinds := pins.Files()
			var verdicts []string
			for i, kind := range kinds {
				dir := fmt.Sprintf("root-%02d", i)
				w.write(dir+"/main.tf", pin)
				w.write(dir+"/"+kind.Name, string(kind.Create(engine.Terraform, "1.5.7")))
				verdicts = append(verdicts, dir+"=clean")
			}
			result := w.run(w.tree(target, upgrade.Args{Write: true}), strings.Join(verdicts, " "))
			for i, kind := range kinds {
				if kind.Only != "" && kind.Only != result.Target.Name && kind.Twin == "" {
					continue // its version manager has no such engine
				}
				found := pins.Read(nil, w.path(result.Roots[i].Dir), nil, nil).ByEngine[result.Target.Name]
				if found.Constraint != "= "+target.Version {
					t.Errorf("with %s, the next run takes %+v", kind.Name, found)
				}
			}
		})
	}
}

func TestARootGetsItsOwnVersionFileOnlyInsideTheTree(t *testing.T) {
	t.Parallel()
	const name, shared = ".config/mise/config.toml", "[tools]\nterraform = \"1.5.7\"\n"
	w := newWorld(t, map[string]string{name: shared, "new/main.tf": pin, "linked/main.tf": pin, "old/main.tf": pin})
	outside := t.TempDir()
	w.must(os.Symlink(outside, w.path("linked/.config")))
	result := w.run(w.tree(testenv.Terraform, upgrade.Args{Write: true, Exclude: []string{"old"}}), "linked=clean new=clean old=skipped")

	w.equal(shared, w.read(name))
	w.contains(w.read("new/"+name), testenv.Terraform.Version)
	w.contains(fmt.Sprint(result.Diagnostics), "A version file is left as it is")
	written, err := os.ReadDir(outside)
	w.must(err)
	w.equal(0, len(written))
}
