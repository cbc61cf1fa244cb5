package run

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/modules"
)

// CheckVariables has the engine judge the run's values, with no backend, module or provider.
func CheckVariables(ctx context.Context, host Host, vars arguments.Vars) (*report.Result, error) {
	wants := prepare.Wants{Init: arguments.Init{Vars: vars}, NeedsValues: true}
	return inspect(ctx, host, "check variables", wants.Init.Validate(), func(s *session) error {
		p, err := s.preparer().ForValues(ctx, wants)
		if err != nil && diags.CausesOf(err).MissingVariable == nil {
			return err
		}
		s.record.Fail(err) // a form needs the wrong values together with the missing ones
		return checkValues(ctx, s.record, p)
	})
}

// checkValues plans a stand-in that has only the variables which have a value.
func checkValues(ctx context.Context, record *report.Recorder, p prepare.Prepared) error {
	root := p.Project.Root
	if len(root.Variables) == 0 {
		return nil
	}
	texts, unchecked := root.VariableFiles(func(name string) bool {
		return root.Variables[name] != nil && (!root.Variables[name].Required || p.Variables.Has(name))
	})
	if unchecked != nil {
		record.Warn("Some validation rules were not checked",
			fmt.Sprintf("Rules of %s need a provider, a module or a variable that has no value. A plan checks them.", strings.Join(unchecked, ", ")))
	}
	scratch, remove, err := p.StandIn(ctx, texts)
	if err != nil {
		return err
	}
	defer remove()
	out, err := scratch.Run(ctx, p.CheckValues().Args)
	if err != nil {
		return err
	}
	place := engine.Place{Dir: scratch.Dir, VariableOfRule: config.Parse(texts).VariableOfRule}
	// Its warnings are about the variables that were left out.
	return cmp.Or(out.Streamed(place).Err(), out.Err(place))
}

// Inspect reads the folder, and starts nothing.
func Inspect(ctx context.Context, host Host) (tree *modules.Tree, err error) {
	_, err = execute(ctx, host, "inspect", func(ctx context.Context, s *session) (end report.Conclusion, err error) {
		if err := s.begin(ctx, nil); err != nil {
			return end, err
		}
		tree, err = s.preparer().Describe()
		return end, err
	})
	return tree, err
}
