package main

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/hashicorp/terraform-exec/tfexec"
)

// tool is a way to do the steps of a job in the project's folder. Variables are NAME=VALUE.
type tool interface {
	init(ctx context.Context) error
	// plan saves a plan, and returns what a person would read.
	plan(ctx context.Context, variables ...string) ([]byte, error)
	// show reads the saved plan as JSON, and counts its resources.
	show(ctx context.Context) (int, error)
	apply(ctx context.Context, variable string) error
	destroy(ctx context.Context, variable string) error
}

// program is the plain engine or tfrun, which take the same command lines.
type program struct {
	*project
	// start is the program and what comes before the subcommand.
	start     []string
	planFlags []string
}

func (p program) run(ctx context.Context, args ...string) ([]byte, error) {
	return p.exec(ctx, nil, p.start[0], slices.Concat(p.start[1:], args)...)
}

func (p program) init(ctx context.Context) error {
	_, err := p.run(ctx, "init", "-input=false")
	return err
}

func (p program) plan(ctx context.Context, variables ...string) ([]byte, error) {
	args := append([]string{"plan", "-input=false", "-no-color", "-out", planFile}, p.planFlags...)
	for _, variable := range variables {
		args = append(args, "-var", variable)
	}
	return p.run(ctx, args...)
}

func (p program) show(ctx context.Context) (int, error) {
	text, err := p.run(ctx, "show", "-json", planFile)
	if err != nil {
		return 0, err
	}
	var plan struct {
		Changes []struct{} `json:"resource_changes"`
	}
	err = json.Unmarshal(text, &plan)
	return len(plan.Changes), err
}

func (p program) apply(ctx context.Context, variable string) error {
	_, err := p.run(ctx, "apply", "-input=false", "-auto-approve", "-var", variable)
	return err
}

func (p program) destroy(ctx context.Context, variable string) error {
	_, err := p.run(ctx, "destroy", "-input=false", "-auto-approve", "-var", variable)
	return err
}

// library is terraform-exec.
type library struct{ *tfexec.Terraform }

// newLibrary returns a handle for the project's folder that knows the engine's version already.
func newLibrary(p *project) (*tfexec.Terraform, error) {
	tf, err := tfexec.NewTerraform(p.dir, p.engine.Binary())
	if err != nil {
		return nil, err
	}
	if err := tf.SetEnv(p.env.Map()); err != nil {
		return nil, err
	}
	_, _, err = tf.Version(context.Background(), false)
	return tf, err
}

func (l *library) init(ctx context.Context) error { return l.Init(ctx) }

func (l *library) plan(ctx context.Context, variables ...string) ([]byte, error) {
	options := []tfexec.PlanOption{tfexec.Out(planFile)}
	for _, variable := range variables {
		options = append(options, tfexec.Var(variable))
	}
	var text bytes.Buffer
	l.SetStdout(&text)
	defer l.SetStdout(nil)
	_, err := l.Plan(ctx, options...)
	return text.Bytes(), err
}

func (l *library) show(ctx context.Context) (int, error) {
	plan, err := l.ShowPlanFile(ctx, planFile)
	if err != nil {
		return 0, err
	}
	return len(plan.ResourceChanges), nil
}

func (l *library) apply(ctx context.Context, variable string) error {
	return l.Apply(ctx, tfexec.Var(variable))
}

func (l *library) destroy(ctx context.Context, variable string) error {
	return l.Destroy(ctx, tfexec.Var(variable))
}
