package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing/fstest"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/testkit/moduletest"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
)

// Both tools plan so many copies of the project's root, and jobs of them at once.
const (
	copies = 10
	jobs   = "4"
)

// tenRoots takes the least acceptable ratio of Terragrunt's time to tfrun's.
func tenRoots(target float64) func(*project) []contender {
	return func(p *project) []contender { return repositoryContenders(p, target) }
}

// callRemoteModules adds three modules, from a server that takes 100 ms a request, and gives Terragrunt a plugin cache.
func callRemoteModules(_ context.Context, p *project) error {
	server, err := moduletest.Start(filepath.Join(p.home, "modules"), 100*time.Millisecond)
	p.stopModules = server.Close
	for _, name := range []string{"queue", "topic", "alarm"} {
		text := fmt.Sprintf(`resource "aws_sqs_queue" "this" { name = %q }`, name)
		err = errors.Join(err, server.Publish("acme/"+name, "v1.0.0", fstest.MapFS{"main.tf": {Data: []byte(text)}}))
	}
	cache := filepath.Join(p.home, "plugin-cache")
	p.env = slices.Concat(p.env, server.Env)
	p.terragruntEnv = []string{"TF_PLUGIN_CACHE_DIR=" + cache}
	network, readErr := os.ReadFile(filepath.Join(p.dir, "main.tf"))
	return errors.Join(err, readErr, os.Mkdir(cache, 0o700), write(p.dir, "main.tf", string(network)+fmt.Sprintf(remoteModules, server.Host)))
}

const remoteModules = `
module "queue" {
  source  = "%[1]s/acme/queue/git"
  version = "~> 1.0"
}
module "topic" { source = "git::https://%[1]s/git/acme/topic.git?ref=v1.0.0" }
module "alarm" { source = "https://%[1]s/archives/acme/alarm/v1.0.0.zip" }
`

func repositoryContenders(p *project, target float64) []contender {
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
	planning := func(ownEnv []string, program string, args ...string) func(context.Context) (int, error) {
		return func(ctx context.Context) (int, error) {
			env := []string{"CI_JOB_ID=" + rand.Text(), "TG_TF_PATH=" + p.engine.Binary(), "TG_NON_INTERACTIVE=true"}
			text, err := p.exec(ctx, append(env, ownEnv...), program, args...)
			return bytes.Count(text, []byte(" will be created")), err
		}
	}
	return []contender{
		{name: "terragrunt run --all plan", prime: p.terragruntEnv != nil, before: checkOut, run: planning(p.terragruntEnv, testenv.ServerBinary("terragrunt"), "run", "--all", "--parallelism", jobs, "--no-color", "plan")},
		{name: "tfrun all plan", target: target, prime: true, before: checkOut, run: planning(nil, p.cli, "-engine="+p.engine.Binary(), "all", "plan", "-jobs="+jobs)},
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
