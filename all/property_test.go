package all_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/htmlview"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

var (
	repositories   = flag.Int("repositories", 4, "how many repositories TestRandomRepositories makes")
	repositorySeed = flag.Uint64("repository-seed", 1, "the seed of the first")
)

// The plain engine, run root by root in order, is the oracle.
func TestRandomRepositories(t *testing.T) {
	t.Parallel()
	for seed := *repositorySeed; seed < *repositorySeed+uint64(*repositories); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			e := testenv.Both[seed%2]
			r := generateRepository(t, rand.New(rand.NewPCG(seed, 20)))
			host := command.Host{Dir: r.dir, Env: append(testenv.Env(t), "TFRUN_SECRET_TOKEN="+plantedToken), Engine: e.Path(t)}
			r.applyPlainly(e, host.Env)
			testenv.Commit(t, r.dir)
			edit := r.edit()

			selection, listErr := all.List{Host: host, Filter: roots.Filter{ChangedSince: "HEAD"}}.Run(t.Context())
			var reports [4]bytes.Buffer
			host.View = views.Multi(views.NewHuman(&reports[0]), views.NewMarkdown(&reports[1]), views.NewJSON(&reports[2]), htmlview.New(&reports[3]))
			result, err := all.Plan{Host: host}.Run(t.Context())
			if err := cmp.Or(listErr, err); err != nil {
				t.Fatalf("after %s: %v\n%s", edit, err, &reports[0])
			}
			last := r.roots[len(r.roots)-1].dir
			if _, err := (all.Plan{Host: host, Args: all.PlanArgs{Destroy: true, Options: all.Options{Filter: roots.Filter{Dirs: []string{last}}}}}).Run(t.Context()); err != nil {
				t.Fatal(err)
			}

			plain := r.applyPlainly(e, host.Env)
			for _, root := range result.Roots {
				if len(plain[root.Name]) > 0 && selection.Why[root.Name] == "" {
					t.Errorf("after %s, %s is not selected, and its plan has %v", edit, root.Name, plain[root.Name])
				}
				if diff := gocmp.Diff(plain[root.Name], changesIn(t, root.Plan.Document())); diff != "" && !root.Provisional {
					t.Errorf("after %s, the plan of %s is not the plain engine's (-plain +tfrun):\n%s", edit, root.Name, diff)
				}
			}
			if len(result.Roots) != len(plain) {
				t.Errorf("the roots are %s, want %v", outcomes(result.Roots), slices.Sorted(maps.Keys(plain)))
			}
			for _, report := range reports {
				if text := withBase64Decoded(report.String()); strings.Contains(text, "Planted") {
					t.Fatalf("after %s, a report has a secret:\n%s", edit, text)
				}
			}
		})
	}
}

var base64Text = regexp.MustCompile(`[A-Za-z0-9+/]{16,}`)

func withBase64Decoded(text string) string {
	return base64Text.ReplaceAllStringFunc(text, func(letters string) string {
		content, _ := base64.RawStdEncoding.DecodeString(letters)
		return letters + " " + string(content)
	})
}

// changesIn gives what a plan changes, by address.
func changesIn(t *testing.T, document []byte) map[string]string {
	plan, err := planjson.Decode(document)
	if err != nil {
		t.Fatal(err)
	}
	all := maps.Clone(plan.OutputChanges)
	changes := map[string]string{}
	for _, r := range plan.ResourceChanges {
		all[r.Address] = r.Change
	}
	for address, c := range all {
		if c.Action() != "noop" {
			changes[address] = fmt.Sprintf("%s %s %s %s", c.Action(), c.Before, c.After, c.AfterUnknown)
		}
	}
	return changes
}

// applyPlainly returns what each root's plan has changed.
func (r *repository) applyPlainly(e testenv.Engine, env []string) map[string]map[string]string {
	changes := map[string]map[string]string{}
	outputs := map[string]map[string]struct{ Value json.RawMessage }{}
	private := r.t.TempDir()
	for _, root := range r.roots {
		dir := filepath.Join(r.dir, root.dir)
		e.Run(r.t, dir, env, "init")
		for _, variant := range root.variants {
			values := map[string]any{"token": plantedToken}
			for variable, input := range root.inputs {
				values[variable] = outputs[input.Root][input.Output].Value
			}
			testenv.Write(r.t, private, "values.tfvars.json", string(jsontree.Marshal(values)))
			plan := filepath.Join(private, "plan")
			name, env, args := root.dir, env, []string{"plan", "-out=" + plan, "-var-file=" + filepath.Join(private, "values.tfvars.json")}
			if variant != "" {
				name += "@" + variant
				env = append(slices.Clip(env), "TF_WORKSPACE="+variant)
				args = append(args, "-var-file=env/"+variant+".tfvars")
			}
			e.Run(r.t, dir, env, args...)
			changes[name] = changesIn(r.t, []byte(e.Run(r.t, dir, env, "show", "-json", plan)))
			e.Run(r.t, dir, env, "apply", plan)
			var state struct {
				Outputs map[string]struct{ Value json.RawMessage }
			}
			text, _ := os.ReadFile(filepath.Join(dir, "terraform.tfstate")) // a root with variants lends nothing
			_ = json.Unmarshal(text, &state)
			outputs["../"+filepath.Base(dir)] = state.Outputs
		}
	}
	return changes
}
