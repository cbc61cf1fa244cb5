// Package tfexecbridge lets a program use tfrun and terraform-exec in one folder,
// and so move over call by call. It is a package of its own, so that other hosts
// do not link terraform-exec.
package tfexecbridge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// Host returns a host with the handle's folder and engine, which works in the
// workspace that the handle has selected. A handle does not tell its environment,
// so env must be what SetEnv was given, or nil if it was not called.
func Host(tf *tfexec.Terraform, env map[string]string) command.Host {
	entries := os.Environ()
	if env != nil {
		entries = []string{}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	// A handle never passes this on.
	kept := environ.Env(entries).Without(func(name string) bool { return name == engine.EnvWorkspace })
	return command.Host{Dir: tf.WorkingDir(), Engine: tf.ExecPath(), Env: kept}
}

// Terraform returns a handle with the host's folder, engine and environment,
// after init if the folder needs it. Host.InitDefaults gives that init its settings.
//
// A handle can only use the workspace that its folder has selected. So the host's
// workspace is selected there, which other runs that name none then use too.
//
// It refuses a host that a handle cannot match: one with Providers, or whose Env
// has TF_VAR_ or TF_REATTACH_PROVIDERS.
func Terraform(ctx context.Context, host command.Host) (*tfexec.Terraform, error) {
	env, err := handleEnv(host)
	if err != nil {
		return nil, err
	}
	prepared, err := command.Prepare{Host: host}.Run(ctx)
	if err != nil {
		return nil, err
	}
	found, err := command.Version{Host: host}.Run(ctx)
	if err != nil {
		return nil, err
	}
	tf, err := tfexec.NewTerraform(cmp.Or(host.Dir, "."), found.Path)
	if err != nil {
		return nil, err
	}
	if err := tf.SetEnv(env); err != nil {
		return nil, err
	}
	if err := selectWorkspace(ctx, tf, prepared.Workspace); err != nil {
		return nil, err
	}
	return tf, nil
}

// handleEnv returns nil for the process's environment.
func handleEnv(host command.Host) (map[string]string, error) {
	refuse := func(what string) error {
		return diags.Failure(&diags.InvalidArgumentsError{}, "terraform-exec cannot run as this host does",
			fmt.Sprintf("A handle cannot be given %s. Leave it out of the host, and pass tfexec.Var or tfexec.Reattach to each call.", what))
	}
	if host.Providers != nil {
		return nil, refuse("Host.Providers")
	}
	if host.Env == nil {
		return nil, nil
	}
	env := environ.Env(host.Env).Map()
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if strings.HasPrefix(name, engine.EnvVariablePrefix) || name == engine.EnvReattach {
			return nil, refuse(name)
		}
	}
	return tfexec.CleanEnv(env), nil
}

func selectWorkspace(ctx context.Context, tf *tfexec.Terraform, name string) error {
	selected, err := tf.WorkspaceShow(ctx)
	if err != nil || selected == name {
		return err
	}
	names, _, err := tf.WorkspaceList(ctx)
	if err != nil {
		return err
	}
	if slices.Contains(names, name) {
		return tf.WorkspaceSelect(ctx, name)
	}
	return tf.WorkspaceNew(ctx, name)
}
