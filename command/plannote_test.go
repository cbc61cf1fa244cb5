package command_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Each fixture was planned with -state=custom.tfstate, "password" given as a secret
// and the ephemeral "token". Only the engine version that saved it can apply it.
func TestPlanWithNoteVersion1Applies(t *testing.T) {
	t.Parallel()
	testenv.Each(t, testenv.Both, func(t *testing.T, e testenv.Engine) {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "plans", "v1", e.Name))); err != nil {
			t.Fatal(err)
		}
		header, err := plans.ReadHeader(filepath.Join(dir, "saved.tfplan"))
		if err != nil || !slices.Equal(header.EphemeralVariables, []string{"token"}) {
			t.Fatalf("got the header %+v, %v", header, err)
		}

		var stream strings.Builder
		_, err = command.Apply{
			Host: command.Host{Dir: dir, Env: testenv.Env(t), Engine: e.Path(t), View: views.NewJSON(&stream)},
			Args: arguments.Apply{PlanFile: "saved.tfplan", Vars: arguments.Vars{arguments.Value("token", "second-token")}},
		}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if text := stream.String(); strings.Contains(text, "planted-password") || !strings.Contains(text, "the password is (sensitive value)") {
			t.Errorf("the secret is not masked:\n%s", text)
		}
		for name, want := range map[string]string{"custom.tfstate": "planted-password", "token.txt": "second-token"} {
			if text, err := os.ReadFile(filepath.Join(dir, name)); !strings.Contains(string(text), want) {
				t.Errorf("%s lacks %q: %s, %v", name, want, text, err)
			}
		}
	})
}
