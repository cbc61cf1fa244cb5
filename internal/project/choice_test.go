package project

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// The programs only say what they are, so that versions can take part that cannot be installed.
func TestChoiceOfEngine(t *testing.T) {
	var path []string
	for _, e := range []engine.Engine{{Name: "terraform", Version: "1.15.5"}, {Name: "tofu", Version: "1.11.5"}, {Name: "tofu", Version: "1.12.1"}, {Name: "terraform", Version: "1.5.7"}} {
		dir := t.TempDir()
		script := fmt.Sprintf("#!/bin/sh\necho '{\"type\":\"version\",%q:%q}'\n", e.Name, e.Version)
		if err := os.WriteFile(filepath.Join(dir, e.Name), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		path = append(path, dir)
	}
	const (
		lock          = "app/.terraform.lock.hcl"
		terraformLock = `provider "registry.terraform.io/hashicorp/null" {}`
		tofuLock      = `provider "registry.opentofu.org/hashicorp/null" {}`
		child         = `module "m" { source = "./m" }`
		fetched       = `module "m" { source = "git::m" }`
		manifest      = "app/.terraform/modules/modules.json"
		installed     = `{"Modules":[{"Key":"m","Dir":".terraform/modules/m"}]}`
		forTerraform  = `terraform { required_version = "~> 1.14.0" }`
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		files                files
		named, want, refusal string
	}{
		"a .tofu file in a child":        {files: files{"app/main.tf": child, "app/m/a.tofu": ""}, want: "OpenTofu 1.11.5"},
		"a child of a Terraform folder":  {files: files{"app/main.tf": child, "app/m/a.tofu": "", lock: terraformLock}, want: "Terraform 1.15.5"},
		"a fetched module for both":      {files: files{"app/main.tf": fetched, manifest: installed, "app/.terraform/modules/m/a.tofu": "", "app/.terraform/modules/m/a.tf": ""}, want: "Terraform 1.15.5"},
		"a language block":               {files: files{"app/main.tf": forTerraform + "\nlanguage {}"}, want: "OpenTofu 1.12.1"},
		"its constraint":                 {files: files{"app/main.tf": child, "app/m/a.tf": "language {\ncompatible_with { opentofu = \">= 1.13\" }\n}"}, refusal: `no tofu on PATH whose version is ">= 1.13, >= 1.12"`},
		"1.12 passes over Terraform's":   {files: files{"app/main.tf": forTerraform, lock: tofuLock}, want: "OpenTofu 1.12.1"},
		"which moves no folder to it":    {files: files{"app/main.tf": forTerraform}, refusal: "no terraform or tofu on PATH"},
		"1.12 heeds a .tofu file":        {files: files{"app/main.tofu": forTerraform}, refusal: "no tofu on PATH"},
		"a pin holds for a name":         {files: files{".terraform-version": "1.5.7"}, named: "terraform", want: "Terraform 1.5.7"},
		"a named version wins":           {files: files{".terraform-version": "1.5.7"}, named: "terraform@1.15.5", want: "Terraform 1.15.5"},
		"a pin is never passed over":     {files: files{".terraform-version": "1.4.0"}, refusal: "It is pinned in"},
		"nor one that is not understood": {files: files{".tool-versions": "terraform ref:main"}, refusal: "cannot be followed"},
		"a pin above keeps the engine":   {files: files{".opentofu-version": "1.12.1", lock: terraformLock}, want: "Terraform 1.15.5"},
		"a pin in the folder changes it": {files: files{"app/.opentofu-version": "1.12.1", lock: terraformLock}, want: "OpenTofu 1.12.1"},
		"no pin hides a .tofu file":      {files: files{"app/.terraform-version": "1.5.7", "app/main.tofu": ""}, want: "OpenTofu 1.11.5"},
	} {
		top := t.TempDir()
		testenv.Write(t, top, "app/empty.tf", "")
		for path, text := range c.files {
			testenv.Write(t, top, path, text)
		}
		env := environ.Env{"PATH=" + strings.Join(path, string(os.PathListSeparator)), "TFRUN_CACHE_DIR=" + top}
		folder := Folder{Dir: filepath.Join(top, "app"), Env: env}
		found, err := engine.Find(t.Context(), Open(folder).Wishes(engine.Request{Named: c.named, Dir: folder.Dir, Env: env}))
		chosen := err == nil && found.String() == c.want
		refused := err != nil && c.refusal != "" && strings.Contains(err.Error(), c.refusal)
		if !chosen && !refused {
			t.Errorf("%s: got %v and %v, want %s", name, found, err, c.want+c.refusal)
		}
	}
}
