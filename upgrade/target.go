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
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/pins"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// findTarget finds the engine of the given version. Unless the host names a kind of engine,
// it is the kind that the roots use.
func findTarget(ctx context.Context, host command.Host, version string, e *estate) (target command.Engine, err error) {
	version = strings.TrimPrefix(version, "v")
	host.Dir = e.Dir
	host.Engine = cmp.Or(host.Engine, environ.Or(host.Env).Get("TFRUN_ENGINE"))
	if host.Engine == "" {
		host.Engine, err = presentEngine(e)
		if err != nil {
			return target, err
		}
	}
	mismatch := func(chosen string) (command.Engine, error) {
		return command.Engine{}, diags.Failure(&diags.EngineVersionError{}, "The engine is not the target",
			fmt.Sprintf("The upgrade is to %s, and the chosen engine is %s. Give -engine=terraform, -engine=tofu, or the path of that version.", version, chosen))
	}
	name, exact, _ := strings.Cut(strings.ToLower(host.Engine), "@")
	if slices.Contains([]string{engine.Terraform, engine.OpenTofu, pins.ToolName(engine.OpenTofu)}, name) {
		if exact != "" && strings.TrimPrefix(exact, "v") != strings.ToLower(version) {
			return mismatch(host.Engine)
		}
		release, _, _ := strings.Cut(version, "-")
		host.Engine = name + "@" + release
	}
	target, err = command.Version{Host: host}.Run(ctx)
	if err == nil && target.Version != version {
		return mismatch(title(target))
	}
	return target, err
}

// presentEngine names the kind of engine that the roots use, so that an upgrade
// never changes it unasked.
func presentEngine(e *estate) (string, error) {
	example := map[string]string{}
	for _, root := range e.Roots {
		lock, _ := textfile.ReadRaw(filepath.Join(root.Dir, engine.LockFileName))
		switch {
		case e.IsExcluded(root.Dir):
		case survey.HasTofuFiles(root.Dir) || bytes.Contains(lock, []byte(`provider "`+engine.Registry(true)+"/")):
			example[engine.OpenTofu] = e.Rel(root.Dir)
		case bytes.Contains(lock, []byte(`provider "`+engine.Registry(false)+"/")):
			example[engine.Terraform] = e.Rel(root.Dir)
		}
	}
	switch {
	case len(example) == 2:
		return "", diags.Failure(&diags.InvalidArgumentsError{}, "The roots use different engines",
			fmt.Sprintf("%s uses Terraform, and %s OpenTofu. Choose the target with -engine=terraform or -engine=tofu, and exclude the roots that are not to use it.",
				example[engine.Terraform], example[engine.OpenTofu]))
	case example[engine.OpenTofu] != "" || len(example) == 0 && files.Exists(filepath.Join(e.Dir, ".opentofu-version")):
		return engine.OpenTofu, nil
	}
	return engine.Terraform, nil
}

// refuseTofuFiles fails for each file of a root that only OpenTofu reads: Terraform's plan
// would destroy what that file declares.
func refuseTofuFiles(e *estate, root *survey.Folder) error {
	var problems diags.Diagnostics
	for _, dir := range root.Modules {
		names, _ := config.FileNames(dir, true)
		for _, name := range names {
			plain := strings.TrimSuffix(name, ".json")
			if stem, ok := strings.CutSuffix(plain, ".tofu"); ok && !files.Exists(filepath.Join(dir, stem+".tf"+name[len(plain):])) {
				problems.Fail(&diags.InvalidConfigError{}, "Terraform would not read "+e.Rel(filepath.Join(dir, name)), "Rename it to end in .tf, or exclude the root.")
			}
		}
	}
	return problems.Err()
}

func title(e command.Engine) string { return engine.Title(e.Name) + " " + e.Version }
