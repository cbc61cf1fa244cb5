package main

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/tfrun-sdk/tfrun/fleet"
)

// request.json is what the release sent to Temporal for these folders.
func TestManifestVersion1GivesTheSameRoots(t *testing.T) {
	t.Chdir("testdata/manifest-1")
	var want, got fleet.Request
	text, _ := os.ReadFile("request.json")
	if err := json.Unmarshal(text, &want); err != nil {
		t.Fatal(err)
	}
	roots, _, err := source{git: "/absent/infra.git", ref: "main"}.roots(t.Context(), []string{"app"})
	if err != nil {
		t.Fatal(err)
	}
	text, _ = json.Marshal(fleet.Request{Roots: roots})
	if err := json.Unmarshal(text, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %s, %v\nwant %+v", text, err, want)
	}
}
