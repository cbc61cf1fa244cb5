//go:build servers && linux

package store_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/store"
)

var recordSpace = flag.Bool("record-space", false, "write the fixture of a space")

// The fixture has a finished run, and a run whose machine was lost after it had made one more object.
const spaceFixture = "testdata/space-v1.json"

func TestASpaceOfEveryFormatOpens(t *testing.T) {
	if *recordSpace {
		record(t)
	}
	var records []store.Record
	text, err := os.ReadFile(spaceFixture)
	must(t, err)
	must(t, json.Unmarshal(text, &records))
	gate := t.TempDir()
	testenv.Write(t, gate, "go", "")
	r := newReplica(t, testenv.Terraform, testenv.Postgres(t), gate)
	must(t, r.space().Store.Write(t.Context(), store.Change{Put: records}))

	if earlier, err := (command.Attach{Host: r.host(), ID: "earlier"}).Run(t.Context()); err != nil || len(earlier.Completed) != 1 {
		t.Errorf("%v, %v", earlier.Completed, err)
	}
	_, err = command.Recover{Host: r.host()}.Run(t.Context())
	must(t, err)
	s, err := command.State{Host: r.host()}.Run(t.Context())
	if err != nil || len(s.Instances()) != 3 {
		t.Errorf("%v, %v", s.Instances(), err)
	}
}

func record(t *testing.T) {
	gate := t.TempDir()
	r := newReplica(t, testenv.Terraform, testenv.Postgres(t), gate)
	engine, err := os.ReadFile(r.Engine)
	must(t, err)
	r.Engine = filepath.Join(t.TempDir(), "terraform")
	must(t, os.WriteFile(r.Engine, engine, 0o700))
	testenv.Write(t, r.Dir, "main.tf", "")
	testenv.Write(t, r.Dir, "earlier.tf", `resource "terraform_data" "earlier" {}`)
	_, err = r.apply(t.Context(), "earlier")
	must(t, err)
	testenv.Write(t, r.Dir, "main.tf", gated)
	owner := r.start(t, gate)
	testenv.Eventually(t, "the provisioner's start", func() bool {
		parts, _ := r.space().Read(t.Context(), store.Prefix("data/"))
		return slices.ContainsFunc(parts, func(p store.Record) bool { return bytes.Contains(p.Value, []byte(`"provisioner":true`)) })
	})
	testenv.KillMarked(owner.mark)
	records, err := r.space().Store.Read(t.Context(), store.Prefix(""))
	must(t, err)
	text, _ := json.MarshalIndent(records, "", " ")
	testenv.Write(t, ".", spaceFixture, string(text))
}
