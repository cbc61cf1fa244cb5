package command

import (
	"context"
	"fmt"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/environ"
)

func (r *run) call(env environ.Env, args []string) engine.Call {
	return engine.Call{Dir: r.folder.Dir, Cwd: r.host.Cwd, Env: env, Args: args}
}

// ask makes a short call in the folder, with the host's providers.
func (r *run) ask(ctx context.Context, step, planFile string, args []string) (engine.Output, error) {
	for {
		served, err := r.serve(ctx, step, planFile)
		if err != nil {
			return engine.Output{}, err
		}
		out, err := r.Engine.Run(ctx, r.call(served.env, args))
		outcome := ProviderOutcome{Succeeded: err == nil && out.Code == 0}
		if !outcome.Succeeded {
			outcome.Diagnostics = append(engine.TextProblems(string(out.Stderr), true), validationOf(out).Diagnostics...)
		}
		if redo := served.close(ctx, outcome); err != nil || !r.goPlain(step, redo) {
			return out, err
		}
	}
}

// askReady is ask for the first call of a command, which may show that init is needed after all.
func (r *run) askReady(ctx context.Context, step, planFile string, args []string) (engine.Output, bool) {
	out, err := r.ask(ctx, step, planFile, args)
	if err == nil && out.Code != 0 && r.reinit != nil && engine.NeedsInit(append(engine.TextProblems(string(out.Stderr), true), validationOf(out).Diagnostics...)) {
		if !r.initAgain(ctx) {
			return out, false
		}
		out, err = r.ask(ctx, step, planFile, args)
	}
	return out, r.check(err)
}

// succeed returns a call's stdout, or its failure as typed diagnostics. They are
// not masked until they are reported.
func (r *run) succeed(out engine.Output, err error) ([]byte, error) {
	if err != nil || out.Code == 0 {
		return out.Stdout, err
	}
	problems := engine.TextProblems(string(out.Stderr), true)
	if !problems.HasErrors() {
		problems.Fail(nil, "The engine failed without saying why", fmt.Sprintf("Its exit status was %d.", out.Code))
	}
	_ = r.classify(problems, engine.Failure{}, out.Code, string(out.Stderr))
	return nil, &diags.Error{Diagnostics: problems}
}

// engineEnv pins the workspace, so that runs in several workspaces can share a
// folder. A remote service may map names itself, so it gets one only on request.
func (r *run) engineEnv() environ.Env {
	if r.Backend.Workspace == "" || r.Backend.Remote() && r.host.Workspace == "" {
		return r.env
	}
	return r.env.With("TF_WORKSPACE", r.Backend.Workspace)
}
