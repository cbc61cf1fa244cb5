package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/testenv"
)

// workload is a configuration, and the ways of running it that are compared.
type workload struct {
	name string
	// source is a folder of the repository. Without one, the resources are built-in ones.
	source string
	// resources is how many every contender must report.
	resources int
	apply     bool
	// repeat multiplies the rounds of a workload so quick that a few would show only noise.
	repeat     int
	contenders func(*project) []contender
}

func (w workload) String() string { return w.name }

func workloads() []workload {
	return []workload{
		{name: "aws-network", source: "testdata/cases/aws-network", resources: 20, repeat: 1, contenders: networkContenders},
		{name: "aws-300", source: "bench/testdata/aws-300", resources: 300, repeat: 1, contenders: largeContenders},
		{name: "plan-10", resources: 10, repeat: 11, contenders: builtInContenders},
		{name: "plan-1000", resources: 1000, repeat: 3, contenders: builtInContenders},
		{name: "apply-10", resources: 10, apply: true, repeat: 11, contenders: builtInContenders},
		{name: "apply-1000", resources: 1000, apply: true, repeat: 1, contenders: builtInContenders},
	}
}

const builtIn = `resource "terraform_data" "item" {
  count = %d
  input = "item-${count.index}"
}
`

// project is a workload in an initialised folder, which all contenders share.
type project struct {
	workload
	engine    testenv.Engine
	home, dir string
	cli       string
	env       []string
}

func newProject(ctx context.Context, w workload, e testenv.Engine, home, cli, cloudURL string) (*project, error) {
	if _, err := os.Stat(e.Binary()); err != nil {
		return nil, fmt.Errorf("%w; run `go run ./tools/test -install`", err)
	}
	p := &project{workload: w, engine: e, home: home, dir: filepath.Join(home, "root"), cli: cli}
	err := os.MkdirAll(p.dir, 0o700)
	if w.source != "" {
		err = errors.Join(err, os.CopyFS(p.dir, os.DirFS(filepath.Join(testenv.Root(), w.source))))
	} else {
		err = errors.Join(err, os.WriteFile(filepath.Join(p.dir, "main.tf"), fmt.Appendf(nil, builtIn, w.resources), 0o600))
	}
	env, envErr := testenv.Environ(home)
	if err := errors.Join(err, envErr); err != nil {
		return nil, err
	}
	p.env = append(env, "AWS_ENDPOINT_URL="+cloudURL, "TFRUN_CACHE_DIR="+filepath.Join(home, "cache"))
	_, err = p.exec(ctx, nil, e.Binary(), "init")
	return p, err
}

func (p *project) exec(ctx context.Context, extraEnv []string, program string, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, slices.Concat(p.env, extraEnv), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("%s %v: %w\n%s%s", program, args, err, &stdout, &stderr)
	}
	return stdout.Bytes(), nil
}

// reset takes away the state that an apply left.
func (p *project) reset() error {
	return errors.Join(os.RemoveAll(p.statePath()), os.RemoveAll(p.statePath()+".backup"))
}

func (p *project) statePath() string { return filepath.Join(p.dir, "terraform.tfstate") }
