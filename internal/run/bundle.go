package run

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/run/bundle"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// inBundle returns the host for the root module of the bundle that has been given its folder, if one has.
func (h Host) inBundle() Host {
	if root := bundle.RootIn(h.Dir); root != "" {
		h.Options = h.MovedTo(root)
	}
	return h
}

// inBundleWith is [Host.inBundle] for a command that names files.
func (h Host) inBundleWith(options arguments.Init) (Host, arguments.Init) {
	moved := h.inBundle()
	if moved.Dir != h.Dir {
		options.Vars, options.Backend.Config = h.WithWholePaths(options.Vars, options.Backend.Config)
	}
	return moved, options
}

// occupyFolder gives a folder that has no configuration to the bundle that is to be applied. It returns
// the host and the arguments for that bundle's root module. For any other apply they stay as they are.
func occupyFolder(host Host, args arguments.Apply) (Host, arguments.Apply, error) {
	if args.PlanFile == "" || args.Validate().HasErrors() || !files.IsDir(host.Dir) || bundle.IsCheckout(host.Dir) {
		return host, args, nil
	}
	// The run reports a file that cannot be read, unless its id has been applied already.
	if plan, err := inputs.ReadPlan(host.Bounds, host.Dir, args.PlanFile); err == nil {
		b, err := openBundle(plan, args.BundleDigest)
		if b != nil {
			err = b.Occupy(host.Dir)
		}
		if err != nil {
			return host, args, err
		}
	}
	if bundle.RootIn(host.Dir) == "" {
		return host, args, nil
	}
	args.PlanFile = files.Resolve(host.Dir, args.PlanFile)
	args.Vars, args.Backend.Config = host.WithWholePaths(args.Vars, args.Backend.Config)
	return host.inBundle(), args, nil
}

// openBundle returns nil for a plain plan. The digest is the one that was approved, or "".
func openBundle(plan *planfile.File, digest string) (*bundle.Bundle, error) {
	if digest != "" && !strings.EqualFold(strings.TrimPrefix(digest, "sha256:"), strings.TrimPrefix(plan.BundleDigest, "sha256:")) {
		return nil, diags.Failure(&diags.StalePlanError{}, "This is not the bundle that was approved",
			fmt.Sprintf("Its digest is %s, and %s was asked for. Nothing was changed.", cmp.Or(plan.BundleDigest, "missing, since it is a plain plan"), digest))
	}
	return bundle.Open(plan)
}

// prepareSaved reads the saved plan into wants, and prepares by it. Dir is the folder that the host named.
func (s *session) prepareSaved(ctx context.Context, dir string, wants *prepare.Wants, args *arguments.Apply) (p prepare.Prepared, err error) {
	host := s.host
	wants.Plan, err = inputs.ReadPlan(host.Bounds, host.Dir, args.PlanFile)
	if err != nil {
		return p, err
	}
	// The engine does not save -state, and would write terraform.tfstate.
	args.State.Path = cmp.Or(args.State.Path, wants.Plan.Note.StatePath)
	wants.StatePath = args.State.Path
	b, err := openBundle(wants.Plan, args.BundleDigest)
	if err != nil {
		return p, err
	}
	if b == nil {
		return s.prepareInTurn(ctx, *wants, true)
	}

	top, checkout := dir, bundle.IsCheckout(dir)
	if checkout && args.BundleTop != "" {
		top = files.Resolve(dir, args.BundleTop)
	} else if checkout && host.Bounds != nil {
		top = host.Bounds[0]
	}
	if err := host.Bounds.Check(top); err != nil {
		return p, report.InvalidArguments("Invalid value for -bundle-top", "It must lie within Host.Top.")
	}
	var differing []string
	wants.Plan, differing, err = s.preparer().Unpack(ctx, b, top, checkout)
	if err == nil {
		p, err = s.prepareInTurn(ctx, *wants, true)
	}
	if err != nil {
		return p, err
	}
	if host.Dir != dir {
		s.record.Log("The bundle's root module is in %s.", b.Root)
	}
	if differing != nil {
		s.record.Warn("The folder has other files than the bundle",
			"These stay as they are, and a program that the apply runs may read them: "+verdicttext.SomeOf(differing)+". An empty folder gets the bundle's own.")
	}
	return p, b.CheckKeys(p.Backend.Settings, p.Engine.Wrapper.Apply(p.Env))
}
