package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// Both tools plan so many copies of the project's root, and jobs of them at once.
const (
	copies = 10
	jobs   = "4"
)

func repositoryContenders(p *project) []contender {
	original := p.dir
	checkOut := func() error {
		dir, err := os.MkdirTemp(p.home, "repository")
		if err != nil {
			return err
		}
		p.dir = dir
		for i := range copies {
			root := filepath.Join(dir, fmt.Sprint("network-", i))
			err = errors.Join(err, write(root, "terragrunt.hcl", ""))
			for _, name := range []string{"main.tf", ".terraform.lock.hcl"} {
				text, readErr := os.ReadFile(filepath.Join(original, name))
				err = errors.Join(err, readErr, write(root, name, string(text)))
			}
		}
		return err
	}
	planning := func(program string, args ...string) func(context.Context) (int, error) {
		return func(ctx context.Context) (int, error) {
			env := []string{"CI_JOB_ID=" + rand.Text(), "TG_TF_PATH=" + p.engine.Binary(), "TG_NON_INTERACTIVE=true"}
			text, err := p.exec(ctx, env, program, args...)
			return bytes.Count(text, []byte(" will be created")), err
		}
	}
	return []contender{
		{name: "terragrunt run --all plan", before: checkOut, run: planning(testenv.ServerBinary("terragrunt"), "run", "--all", "--parallelism", jobs, "--no-color", "plan")},
		{name: "tfrun all plan", target: 6, prime: true, before: checkOut, run: planning(p.cli, "-engine="+p.engine.Binary(), "all", "plan", "-jobs="+jobs)},
	}
}

func write(dir, name, text string) error {
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

// selectedRoots is how many roots use the module that is edited.
const selectedRoots = 100

// manyRoots commits a repository of so many roots, and then edits a module. The roots have the
// project's configuration and a module each, and come in chains of ten that read each other's states.
func manyRoots(count int) func(context.Context, *project) error {
	return func(ctx context.Context, p *project) error {
		configuration, err := os.ReadFile(filepath.Join(p.dir, "main.tf"))
		p.dir = filepath.Join(p.home, "repository")
		for i := range count {
			module := fmt.Sprint("modules/m", i/selectedRoots)
			text := fmt.Sprintf(linkedRoot, i, "../../"+module)
			if i%10 > 0 {
				text += fmt.Sprintf(remoteState, i-1)
			}
			root := filepath.Join(p.dir, "roots", fmt.Sprint(i))
			err = errors.Join(err, write(root, "main.tf", string(configuration)), write(root, "links.tf", text), write(filepath.Join(p.dir, module), "main.tf", ""))
		}
		for _, args := range [][]string{{"init", "--initial-branch=main"}, {"add", "."}, {"-c", "user.name=bench", "-c", "user.email=bench@example.com", "commit", "--message=roots"}} {
			_, gitErr := p.exec(ctx, nil, "git", args...)
			err = errors.Join(err, gitErr)
		}
		return errors.Join(err, write(filepath.Join(p.dir, "modules", "m0"), "main.tf", "# edited\n"))
	}
}

const linkedRoot = `terraform {
  backend "s3" {
    bucket = "states"
    key    = "%d.tfstate"
  }
}
module "shared" { source = %q }
`

const remoteState = `data "terraform_remote_state" "before" {
  backend   = "s3"
  workspace = terraform.workspace
  config    = { bucket = "states", key = "%d.tfstate" }
}
`

// withVariants gives each root of [manyRoots] three variants, from one manifest and a file of each.
func withVariants(count int) func(context.Context, *project) error {
	const manifest = `{"version": 1, "defaults": {"variants": {
  "dev": {"workspace": "dev", "var_files": ["dev.tfvars"]},
  "staging": {"workspace": "staging", "var_files": ["staging.tfvars"], "after": "dev"},
  "prod": {"workspace": "prod", "var_files": ["prod.tfvars"], "after": "staging"}}}}`
	return func(ctx context.Context, p *project) error {
		top := filepath.Join(p.home, "repository")
		err := write(top, "tfrun.json", manifest)
		for i := range count {
			root := filepath.Join(top, "roots", fmt.Sprint(i))
			err = errors.Join(err, write(root, "variables.tf", `variable "env" {}`))
			for _, name := range []string{"dev", "staging", "prod"} {
				err = errors.Join(err, write(root, name+".tfvars", fmt.Sprintf("env = %q\n", name)))
			}
		}
		return errors.Join(err, manyRoots(count)(ctx, p))
	}
}

// selecting takes the most time that is acceptable, or zero.
func selecting(limit time.Duration) func(*project) []contender {
	return func(p *project) []contender {
		return []contender{{name: "tfrun all list -changed-since", limit: limit, run: func(ctx context.Context) (int, error) {
			text, err := p.exec(ctx, nil, p.cli, "all", "list", "-changed-since=main")
			return bytes.Count(text, []byte("in a module that it uses")), err
		}}}
	}
}
