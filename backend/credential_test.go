package backend_test

import (
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/backend"
)

func TestIsCredential(t *testing.T) {
	for setting, want := range map[string]bool{
		"secret_key=hunter22":                         true,
		"address=https://me:hunter22@example.invalid": true,
		"address=https://me@example.invalid":          false,
		"key=app.tfstate":                             false,
		"password=":                                   false,
	} {
		name, value, _ := strings.Cut(setting, "=")
		if got := backend.IsCredential(name, value); got != want {
			t.Errorf("%s: got %t", setting, got)
		}
	}
}
