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
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/testkit/testenv"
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
	// emulated gives it the AWS emulator. Any other must not call the cloud.
	emulated bool
	// setUp, if set, runs once in the initialised folder. The state that it leaves stays.
	setUp func(context.Context, *project) error
}

func (w workload) String() string { return w.name }

func workloads() []workload {
	const network, service = "testdata/cases/aws-network", "testdata/cases/aws-service"
	return append([]workload{
		{name: "ci-job", source: network, resources: 20, repeat: 1, contenders: job{target: 10, newFolder: true, run: ciJob}.contenders},
		{name: "new-tenant", source: service, resources: 20, repeat: 1, emulated: true, contenders: job{target: 3, newFolder: true, run: newTenant}.contenders},
		{
			name: "one-edit", source: service, resources: 300, repeat: 1, emulated: true, setUp: buildEstate,
			contenders: job{target: 4, flags: []string{"-minimal-refresh"}, run: oneEdit}.contenders,
		},
		{name: "full-refresh", source: service, resources: 300, repeat: 1, emulated: true, setUp: buildEstate, contenders: job{run: oneEdit}.contenders},
		{name: "known-folder", source: network, resources: 20, repeat: 1, contenders: job{target: 15, run: planAndShow}.contenders},
		{name: "ten-roots", source: network, resources: copies * 20, repeat: 1, contenders: tenRoots(6)},
		{name: "ten-roots-modules", source: network, resources: copies * 23, repeat: 1, setUp: callRemoteModules, contenders: tenRoots(8)},
		{name: "fifty-tenants", source: service, resources: tenants * 20, repeat: 1, emulated: true, contenders: tenantContenders},
		{name: "fifty-small-tenants", source: "bench/testdata/random-10", resources: tenants * 10, repeat: 1, contenders: tenantContenders},
		{name: "select-1000", source: network, resources: selectedRoots, repeat: 1, setUp: manyRoots(1000), contenders: selecting(2 * time.Second)},
		{name: "select-1000x3", source: network, resources: 3 * selectedRoots, repeat: 1, setUp: withVariants(1000), contenders: selecting(3 * time.Second)},
		{name: "select-4000", source: network, resources: selectedRoots, repeat: 1, setUp: manyRoots(4000), contenders: selecting(0)},
		{name: "view-3000", resources: 3000, repeat: 1, contenders: job{target: 1 / 1.3, run: readPlan}.contenders},
		{name: "view-20mb", resources: 1, repeat: 1, setUp: writeLargeValue, contenders: job{target: 1 / 1.3, run: readPlan}.contenders},
		{name: "state-10mb", resources: 500, repeat: 1, setUp: buildLargeState, contenders: commandLines{target: 0.67, lines: planOneChange, mark: "Refreshing state"}.contenders},
		{name: "state-50mb", resources: 2500, repeat: 1, setUp: buildLargeState, contenders: ownMemory(5 * 50e6)},
		{name: "aws-network", source: network, resources: 20, repeat: 1, contenders: networkContenders},
		{name: "aws-300", source: "bench/testdata/aws-300", resources: 300, repeat: 1, contenders: largeContenders},
		{name: "plan-10", resources: 10, repeat: 11, contenders: builtInContenders},
		{name: "plan-1000", resources: 1000, repeat: 3, contenders: builtInContenders},
		{name: "apply-10", resources: 10, apply: true, repeat: 11, contenders: builtInContenders},
		{name: "apply-1000", resources: 1000, apply: true, repeat: 1, contenders: builtInContenders},
	}, commandWorkloads(service)...)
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
	env       environ.Env
	// input is what each program reads.
	input string
	// terragruntEnv gives Terragrunt its caches.
	terragruntEnv []string
	// stopModules is nil unless there is a server of modules.
	stopModules func()
	// emulator is nil unless the workload is emulated.
	emulator *emulator
}

func newProject(ctx context.Context, w workload, e testenv.Engine, home, cli, cloudURL string) (*project, error) {
	if _, err := os.Stat(e.Binary()); err != nil {
		return nil, fmt.Errorf("%w; run `go run ./tools/test -install`", err)
	}
	p := &project{workload: w, engine: e, home: home, dir: filepath.Join(home, "root"), cli: cli}
	var err error
	if w.source != "" {
		err = os.CopyFS(p.dir, os.DirFS(filepath.Join(testenv.Root(), w.source)))
	} else {
		err = write(p.dir, "main.tf", fmt.Sprintf(builtIn, w.resources))
	}
	env, envErr := testenv.Environ(home)
	if err := errors.Join(err, envErr); err != nil {
		return nil, err
	}
	if w.emulated {
		p.emulator, err = startEmulator(ctx, home)
		if err != nil {
			return nil, err
		}
		cloudURL = p.emulator.proxy.URL
	}
	p.env = append(env, "AWS_ENDPOINT_URL="+cloudURL, "TFRUN_CACHE_DIR="+filepath.Join(home, "cache"))
	_, err = p.exec(ctx, nil, e.Binary(), "init")
	if err == nil && w.setUp != nil {
		err = w.setUp(ctx, p)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *project) close() {
	if p.stopModules != nil {
		p.stopModules()
	}
	if p.emulator != nil {
		p.emulator.stop()
	}
}

func (p *project) exec(ctx context.Context, extraEnv []string, program string, args ...string) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = p.dir
	cmd.Env = slices.Concat(p.env, extraEnv)
	cmd.Stdin = strings.NewReader(p.input)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("%s %v: %w\n%s%s", program, args, err, &stdout, &stderr)
	}
	return stdout.Bytes(), nil
}

// reset takes away the state that an apply left.
func (p *project) reset() error {
	if p.setUp != nil {
		return nil
	}
	return errors.Join(os.RemoveAll(p.statePath()), os.RemoveAll(p.statePath()+".backup"))
}

func (p *project) statePath() string { return filepath.Join(p.dir, "terraform.tfstate") }

// countState counts the instances in the state, all of which have a count.
func (p *project) countState() (int, error) {
	state, err := os.ReadFile(p.statePath())
	return bytes.Count(state, []byte(`"index_key"`)), err
}
