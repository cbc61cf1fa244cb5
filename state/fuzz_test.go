package state_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/tfrun-sdk/tfrun/state"
)

func FuzzRead(f *testing.F) {
	for _, path := range []string{"testdata/v1.tfstate", "testdata/v2.tfstate", "../testdata/cases/old-states/v3-by-0.11.14.tfstate", "../testdata/cases/old-states/v4-flat-by-0.12.31.tfstate"} {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := state.Read(bytes.NewReader(text))
		if err != nil {
			return
		}
		for _, instance := range s.Instances() {
			if s.Instance(instance.Address) == nil || instance.Attributes.String() == "" {
				t.Errorf("%s cannot be found or shown", instance.Address)
			}
		}
	})
}

func FuzzParseAddress(f *testing.F) {
	f.Add(`module.a["k\n${x}"].data.b.c[0]`)
	f.Fuzz(func(t *testing.T, text string) {
		address, err := state.ParseAddress(text)
		if err != nil {
			return
		}
		if again, err := state.ParseAddress(address.String()); err != nil || again != address {
			t.Errorf("%q is written %s, and read back as %s, %v", text, address, again, err)
		}
	})
}
