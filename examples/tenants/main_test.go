package main

import (
	"go/build"
	"slices"
	"strings"
	"testing"
)

func TestItNeedsOnlyThePublicPackages(t *testing.T) {
	program, err := build.ImportDir(".", 0)
	forbidden := func(path string) bool { return path == "os/exec" || strings.Contains(path, "/internal/") }
	if err != nil || slices.ContainsFunc(program.Imports, forbidden) {
		t.Errorf("%v: %q", err, program.Imports)
	}
}
