package state_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/state"
)

const everything = `
module "m" {
  for_each = toset(["a.b \"q\" $${x}", "é\n"])
  source   = "./m"
}
resource "random_password" "p" {
  count  = 2
  length = 12
}
resource "terraform_data" "awkward" {
  input = jsondecode(file("values.json"))
}
resource "terraform_data" "secret" {
  input      = { open = "yes", list = ["a", sensitive("hush")], lookalike = { type = "string", value = "x" } }
  depends_on = [random_password.p]
}
resource "null_resource" "lookalike" {
  triggers = { type = "string", value = "x" }
}
data "local_file" "self" {
  filename = "m/main.tf"
}
output "big" {
  value = 123456789012345678901234567890
}
output "password" {
  value     = random_password.p[0].result
  sensitive = true
}
`

type shownModule struct {
	Resources []struct {
		Address   string
		Provider  string `json:"provider_name"`
		Schema    uint64 `json:"schema_version"`
		Tainted   bool
		DependsOn []string `json:"depends_on"`
		Values    any
		Sensitive any `json:"sensitive_values"`
	}
	Children []shownModule `json:"child_modules"`
}

func TestAgreesWithShowJSON(t *testing.T) {
	testenv.Each(t, []testenv.Engine{testenv.Terraform, testenv.OpenTofu, testenv.Terraform15}, func(t *testing.T, e testenv.Engine) {
		dir, env := testenv.Case(t, "awkward-values"), testenv.Env(t)
		testenv.Write(t, dir, "main.tf", everything)
		testenv.Write(t, dir, "m/main.tf", `resource "terraform_data" "n" { count = 2 }`)
		e.Run(t, dir, env, "init")
		e.Run(t, dir, env, "plan", "-out=saved")
		e.Run(t, dir, env, "apply", "saved")
		e.Run(t, dir, env, "taint", "random_password.p[1]")
		shownText := e.Run(t, dir, env, "show", "-json")
		shown := decode[struct {
			Values struct {
				Outputs map[string]struct {
					Sensitive bool
					Value     any
				}
				Root shownModule `json:"root_module"`
			}
		}](t, shownText).Values
		text, err := os.ReadFile(filepath.Join(dir, "terraform.tfstate"))
		if err != nil {
			t.Fatal(err)
		}
		s := read(t, string(text))

		count := 0
		for _, m := range append(shown.Root.Children, shown.Root) {
			for _, want := range m.Resources {
				count++
				inst := s.Instance(address(t, want.Address))
				if inst == nil || inst.Address.String() != want.Address {
					t.Fatalf("%s is missing", want.Address)
				}
				var dependencies []string
				for _, d := range inst.Dependencies {
					dependencies = append(dependencies, d.String())
				}
				if diff := cmp.Diff(
					[]any{want.Values, want.Provider, want.Schema, want.Tainted, want.DependsOn},
					[]any{decode[any](t, inst.Attributes.Reveal().String()), inst.Provider.Source, inst.SchemaVersion, inst.Tainted, dependencies},
				); diff != "" {
					t.Errorf("%s: %s", want.Address, diff)
				}
				checkMasked(t, want.Address, want.Sensitive, decode[any](t, inst.Attributes.String()))
			}
		}
		if count != 10 || len(s.Instances()) != count || len(s.Outputs) != len(shown.Outputs) {
			t.Errorf("the engine shows %d instances, the model has %d", count, len(s.Instances()))
		}
		for name, want := range shown.Outputs {
			if got := s.Outputs[name]; got.IsSensitive() != want.Sensitive || !cmp.Equal(decode[any](t, got.Reveal().String()), want.Value) {
				t.Errorf("output %s: got %s", name, got)
			}
		}
		if all := lines(t, s, "terraform_data.secret"); strings.Contains(all, "hush") || !strings.Contains(all, "yes") {
			t.Errorf("masking gave %s", all)
		}
		if got, want := lines(t, read(t, sortKeys(t, string(text))), "**"), lines(t, s, "**"); got != want {
			t.Errorf("with sorted keys: %s", cmp.Diff(want, got))
		}

		_, asZip := state.ReadFile(filepath.Join(dir, "saved"))
		_, asJSON := state.Read(strings.NewReader(e.Run(t, dir, env, "show", "-json", "saved")))
		_, asShown := state.Read(strings.NewReader(shownText))
		for says, err := range map[string]error{"saved plan": asZip, "a plan": asJSON, "state pull": asShown} {
			if !errors.Is(err, state.ErrNotState) || !strings.Contains(err.Error(), says) {
				t.Errorf("want %q, got %v", says, err)
			}
		}
	})
}

// checkMasked holds that whatever the engine calls sensitive is masked.
func checkMasked(t *testing.T, where string, marks, got any) {
	t.Helper()
	if got == state.Masked {
		return
	}
	switch marks := marks.(type) {
	case bool:
		if marks && got != nil {
			t.Errorf("%s is not masked", where)
		}
	case map[string]any:
		for name, inner := range marks {
			checkMasked(t, where+"."+name, inner, got.(map[string]any)[name])
		}
	case []any:
		for i, inner := range marks {
			checkMasked(t, where, inner, got.([]any)[i])
		}
	}
}

func TestEncryptedState(t *testing.T) {
	t.Parallel()
	dir := testenv.Dir(t, `
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "only-for-this-test"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}
output "x" { value = 1 }`)
	testenv.OpenTofu.Run(t, dir, testenv.Env(t), "apply", "-auto-approve")
	if _, err := state.ReadFile(filepath.Join(dir, "terraform.tfstate")); !errors.Is(err, state.ErrEncrypted) {
		t.Errorf("got %v", err)
	}
}
