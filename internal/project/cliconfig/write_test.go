package cliconfig_test

import (
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/project/cliconfig"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

func TestAWrittenConfigurationReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(25, 4))
	pieces := []string{`"`, `\`, "\n", "${", "}", "%{", "$", "é", "<<EOT", "#", "a", " "}
	text := func() string {
		made := "x"
		for range random.IntN(6) {
			made += pieces[random.IntN(len(pieces))]
		}
		return made
	}
	dir := t.TempDir()
	for range 200 {
		want := cliconfig.Config{
			DevOverrides: map[string]string{"example.com/a/b": text()},
			Tokens:       map[string]string{text(): text()},
			Services:     map[string]map[string]any{"example.com": {"modules.v1": text()}},
			Methods:      []cliconfig.Method{{Kind: "filesystem_mirror", Path: text(), Exclude: []string{text()}}, {Kind: "network_mirror", URL: text(), Include: []string{text(), text()}}},
		}
		testenv.Write(t, dir, "rc", string(want.Text()))
		got, err := cliconfig.Load([]string{"TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "rc")}, false)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v\n%s\ngot %#v", err, want.Text(), got)
		}
	}
}
