package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// job is what someone does from start to end, with whichever tool.
type job struct {
	// target is the least acceptable ratio of the plain engine's time to tfrun's.
	target float64
	// newFolder gives each turn a new checkout, with its lock file and a new CI_JOB_ID.
	newFolder bool
	// flags are for tfrun's plan alone.
	flags []string
	// run returns the number of resources that it planned or made.
	run func(context.Context, *project, tool) (int, error)
}

// contenders puts the plain engine first, as the one to compare with.
func (j job) contenders(p *project) []contender {
	contend := func(name string, t tool) contender {
		c := contender{name: name, run: func(ctx context.Context) (int, error) { return j.run(ctx, p, t) }}
		if j.newFolder {
			c.before = p.checkOut
		}
		return c
	}
	plain := contend("plain engine", p.plainProgram())

	handle := &library{}
	exec := contend("terraform-exec", handle)
	exec.inProcess = true
	exec.once = true
	exec.before = func() (err error) {
		if err := call(plain.before); err != nil {
			return err
		}
		handle.Terraform, err = newLibrary(p)
		return err
	}

	tfrun := contend(strings.Join(append([]string{"tfrun CLI"}, j.flags...), " "), p.tfrunProgram(j.flags...))
	tfrun.target = j.target
	tfrun.prime = true
	return []contender{plain, exec, tfrun}
}

func (p *project) plainProgram() program {
	return program{project: p, start: []string{p.engine.Binary()}}
}

func (p *project) tfrunProgram(planFlags ...string) program {
	return program{project: p, start: []string{p.cli, "-engine=" + p.engine.Binary()}, planFlags: planFlags}
}

// checkOut moves the project to a new folder that has only the files of the repository.
func (p *project) checkOut() error {
	dir, err := os.MkdirTemp(p.home, "checkout")
	if err != nil {
		return err
	}
	for _, name := range []string{"main.tf", ".terraform.lock.hcl"} {
		if err := os.Rename(filepath.Join(p.dir, name), filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	p.dir = dir
	p.env = p.env.With("CI_JOB_ID", rand.Text())
	return nil
}

func planAndShow(ctx context.Context, _ *project, t tool) (int, error) {
	if _, err := t.plan(ctx); err != nil {
		return 0, err
	}
	return t.show(ctx)
}

func ciJob(ctx context.Context, p *project, t tool) (int, error) {
	if err := t.init(ctx); err != nil {
		return 0, err
	}
	return planAndShow(ctx, p, t)
}

func newTenant(ctx context.Context, p *project, t tool) (int, error) {
	team := "team=" + strings.ToLower(rand.Text())
	if err := errors.Join(t.init(ctx), t.apply(ctx, team), t.apply(ctx, team)); err != nil {
		return 0, err
	}
	made, err := p.countState()
	if err := errors.Join(err, t.destroy(ctx, team)); err != nil {
		return 0, err
	}
	left, err := p.countState()
	return made - left, err
}

// The estate has four resources for each service.
var estate = []string{"team=estate", "services=75"}

// buildEstate applies the 300 resources, and then slows the emulator down.
func buildEstate(ctx context.Context, p *project) error {
	_, err := p.tfrunProgram().run(ctx, "apply", "-auto-approve", "-var", estate[0], "-var", estate[1])
	p.emulator.delay.Store(int64(200 * time.Millisecond))
	return err
}

func oneEdit(ctx context.Context, p *project, t tool) (int, error) {
	text, err := t.plan(ctx, append([]string{"first_retention=14"}, estate...)...)
	if err != nil {
		return 0, err
	}
	if !bytes.Contains(text, []byte("0 to add, 1 to change, 0 to destroy")) {
		return 0, fmt.Errorf("the plan is not one edit:\n%s", text)
	}
	return p.countState()
}

func readPlan(ctx context.Context, _ *project, t tool) (int, error) {
	text, err := t.plan(ctx)
	return bytes.Count(text, []byte(" will be created\n")), err
}

func writeLargeValue(_ context.Context, p *project) error {
	return errors.Join(
		os.WriteFile(filepath.Join(p.dir, "main.tf"), []byte(`resource "terraform_data" "large" { input = file("large.txt") }`), 0o600),
		os.WriteFile(filepath.Join(p.dir, "large.txt"), bytes.Repeat([]byte("0123456789"), 2_000_000), 0o600),
	)
}
