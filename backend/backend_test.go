package backend_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
	"github.com/tfrun-sdk/tfrun/plans"
)

func ExampleFromConfig() {
	folder := backend.Folder{Dir: "../testdata/cases/aws-network", Env: []string{"TF_WORKSPACE=prod"}}
	b, _ := backend.FromConfig(folder, arguments.Backend{})
	fmt.Println(b.Type, b.Workspace, b.InitReasons)
	// Output: local prod [provider registry.terraform.io/hashicorp/aws is not installed]
}

func TestFindsTheBlock(t *testing.T) {
	block := func(kind string) string { return fmt.Sprintf("terraform {\r\n  %s {}\r\n}\r\n", kind) }
	for name, c := range map[string]struct {
		files    map[string]string
		openTofu bool
		want     string
	}{
		"none":            {want: "local"},
		"BOM and CRLF":    {files: map[string]string{"a.tf": "\ufeff" + block(`backend "s3"`)}, want: "s3"},
		"cloud":           {files: map[string]string{"a.tf": block("cloud")}, want: "cloud"},
		"JSON":            {files: map[string]string{"a.tf.json": `{"terraform": {"backend": {"pg": {}}}}`}, want: "pg"},
		"override":        {files: map[string]string{"a_override.tf": block(`backend "pg"`), "z.tf": block("cloud")}, want: "pg"},
		".tofu wins":      {files: map[string]string{"a.tofu": block(`backend "pg"`), "a.tf": block(`backend "s3"`)}, openTofu: true, want: "pg"},
		".tofu is unread": {files: map[string]string{"a.tofu": block(`backend "pg"`), ".hidden.tf": block("cloud")}, want: "local"},
	} {
		dir := t.TempDir()
		for file, text := range c.files {
			testenv.Write(t, dir, file, text)
		}
		b, problems := backend.FromConfig(backend.Folder{Dir: dir, Env: []string{}, OpenTofu: c.openTofu}, arguments.Backend{})
		if b.Type != c.want || len(problems) > 0 || (len(b.InitReasons) == 0) != (c.want == "local") {
			t.Errorf("%s: %+v, %v", name, b, problems)
		}
	}
}

func TestWorkspace(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, "data/environment", "selected\n")
	for want, folder := range map[string]backend.Folder{
		"selected": {Env: []string{"TF_DATA_DIR=data"}},
		"env":      {Env: []string{"TF_DATA_DIR=data", "TF_WORKSPACE=env"}},
		"host":     {Env: []string{"TF_WORKSPACE=env"}, Workspace: "host"},
	} {
		folder.Dir = dir
		if b, _ := backend.FromConfig(folder, arguments.Backend{}); b.StatePath != filepath.Join(dir, "terraform.tfstate.d", want, "terraform.tfstate") {
			t.Errorf("want %s, got %+v", want, b)
		}
	}
	if _, problems := backend.FromConfig(backend.Folder{Dir: dir, Workspace: "../up"}, arguments.Backend{}); diags.KindOf(problems.Err()) != diags.KindInvalidArguments {
		t.Errorf("a path was taken for a workspace: %v", problems)
	}
}

func TestFromPlan(t *testing.T) {
	dir := testenv.Dir(t, `resource "null_resource" "a" {}`)
	env := testenv.Env(t, "TF_WORKSPACE=prod")
	testenv.Terraform.Run(t, dir, env, "init")
	testenv.Terraform.Run(t, dir, env, "plan", "-destroy", "-out=p")
	path := filepath.Join(dir, "p")
	if header, err := plans.ReadHeader(path); err != nil || header.Workspace != "prod" || header.Mode != plans.Destroy {
		t.Errorf("%+v, %v", header, err)
	}

	fresh := backend.Folder{Dir: t.TempDir(), Env: []string{}}
	b, problems := backend.FromPlan(fresh, path)
	if got := fmt.Sprint(b.Type, " ", b.Workspace, b.InitReasons, problems); got != "local prod[provider registry.terraform.io/hashicorp/null is not installed] []" {
		t.Error(got)
	}
	fresh.Workspace = "test"
	if _, problems := backend.FromPlan(fresh, path); diags.KindOf(problems.Err()) != diags.KindWrongWorkspace {
		t.Errorf("in another workspace: %v", problems)
	}
}
