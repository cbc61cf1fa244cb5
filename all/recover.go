package all

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

// Recover runs [command.Recover] in each selected root, as after a command that was killed.
type Recover struct {
	Host   command.Host
	Args   RecoverArgs
	Secret SecretSource
}

// RecoverArgs are the arguments of [Recover].
type RecoverArgs struct {
	roots.Filter
	// Vars and AcceptMissing are as in [command.Recover].
	Vars          arguments.Vars
	AcceptMissing bool
}

// Flags declares the flags.
func (a *RecoverArgs) Flags() []arguments.Flag {
	accept := arguments.Flag{Name: "accept-missing", Value: flagvalue.Bool(&a.AcceptMissing), Help: "If a state cannot be rebuilt, go on without the objects that it lacks."}
	return slices.Concat(a.Filter.Flags(), a.Vars.Flags(), []arguments.Flag{accept})
}

// Run repairs. One root's failure does not stop the others.
func (c Recover) Run(ctx context.Context) (*Result, error) {
	s := newSession(ctx, "recover", c.Host, Options{Vars: c.Args.Vars}, c.Secret)
	if err := s.choose(ctx, c.Args.Filter); err != nil {
		return s.finish(ctx, err)
	}
	s.walkOnce(ctx, roots.ByDependencies, func(u *unit) bool {
		host := u.begin(s, u.host, s.operation, false)
		result, _ := command.Recover{Host: host, Vars: u.vars, BackendConfig: u.BackendConfig, AcceptMissing: c.Args.AcceptMissing}.Run(ctx) // the result has the error
		u.applied = true
		u.end(result, false, noteOfRepairs(result))
		return true
	})
	return s.finish(ctx, nil)
}

func noteOfRepairs(result *command.Result) string {
	if result.Status != views.Succeeded || len(result.Repairs) == 0 {
		return ""
	}
	var restored, unknown, missing int
	for _, repair := range result.Repairs {
		restored += len(repair.Restored)
		unknown += len(repair.Unknown)
		missing += len(repair.Missing)
	}
	return fmt.Sprintf("Repaired: %d restored, %d unknown, %d missing.", restored, unknown, missing)
}
