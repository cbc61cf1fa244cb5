package upgrade

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/engine"
)

// findTarget finds the engine of version Args.To.
func (u *upgrade) findTarget(ctx context.Context) bool {
	host, to := u.Host, strings.TrimPrefix(u.Args.To, "v")
	host.Dir, host.Engine = u.estate.dir, cmp.Or(host.Engine, u.env.Get("TFRUN_ENGINE"))
	if host.Engine == "" {
		if host.Engine = u.presentEngine(); host.Engine == "" {
			return false
		}
	}
	name, exact, _ := strings.Cut(strings.ToLower(host.Engine), "@")
	mismatch := func(what string) bool {
		u.problems.Fail(&diags.EngineVersionError{}, "The engine is not the target",
			fmt.Sprintf("The upgrade is to %s, and the chosen engine is %s. Give -engine=terraform, -engine=tofu, or the path of that version.", to, what))
		return false
	}
	if slices.Contains([]string{engine.Terraform, engine.OpenTofu, "opentofu"}, name) {
		if exact != "" && strings.TrimPrefix(exact, "v") != strings.ToLower(to) {
			return mismatch(host.Engine)
		}
		release, _, _ := strings.Cut(to, "-")
		host.Engine = name + "@" + release
	}
	found, err := command.Version{Host: host}.Run(ctx)
	if !u.check(err) {
		return false
	}
	if found.Version != to {
		return mismatch(title(found))
	}
	u.target = found
	return true
}

// presentEngine names the kind of engine that the roots use, so that an upgrade
// never changes it unasked.
func (u *upgrade) presentEngine() string {
	example := map[string]string{}
	for _, j := range u.jobs {
		lock, _ := readRaw(filepath.Join(j.dir, lockFileName))
		switch {
		case j.Verdict == Skipped:
		case hasTofuFiles(j.dir) || bytes.Contains(lock, []byte(`provider "registry.opentofu.org/`)):
			example[engine.OpenTofu] = j.Dir
		case bytes.Contains(lock, []byte(`provider "registry.terraform.io/`)):
			example[engine.Terraform] = j.Dir
		}
	}
	switch {
	case len(example) == 2:
		u.problems.Fail(&diags.InvalidArgumentsError{}, "The roots use different engines",
			fmt.Sprintf("%s uses Terraform, and %s OpenTofu. Choose the target with -engine=terraform or -engine=tofu, and exclude the roots that are not to use it.",
				example[engine.Terraform], example[engine.OpenTofu]))
		return ""
	case example[engine.OpenTofu] != "" || len(example) == 0 && exists(filepath.Join(u.estate.dir, ".opentofu-version")):
		return engine.OpenTofu
	}
	return engine.Terraform
}

// checkReadable fails a root with a file that only OpenTofu reads, when the target
// is Terraform: the plan would destroy what that file declares.
func (u *upgrade) checkReadable(j *job) bool {
	if u.target.Name == engine.OpenTofu {
		return true
	}
	var problems diags.Diagnostics
	for _, dir := range j.modules {
		names, _ := config.FileNames(dir, true)
		for _, name := range names {
			plain := strings.TrimSuffix(name, ".json")
			if stem, ok := strings.CutSuffix(plain, ".tofu"); ok && !exists(filepath.Join(dir, stem+".tf"+name[len(plain):])) {
				problems.Fail(&diags.InvalidConfigError{}, "Terraform would not read "+u.estate.rel(filepath.Join(dir, name)), "Rename it to end in .tf, or exclude the root.")
			}
		}
	}
	return j.check(problems.Err())
}

func title(e command.Engine) string { return engine.Title(e.Name) + " " + e.Version }
