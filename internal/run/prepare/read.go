package prepare

import (
	"cmp"
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
)

// open finds the engine, and reads the folder and the variables. It returns the
// problems that it finds in them, so that the caller can add its own.
func (r Preparer) open(ctx context.Context, wants Wants) (p Prepared, problems diags.Diagnostics, err error) {
	plan := wants.Plan
	if plan != nil && !plan.Readable {
		plan = nil // it says nothing about its engine
	}
	host := r.Options
	source := wants.source(host.Folder)
	p.Engine, err = r.FindEngine(ctx, source, plan)
	if err != nil {
		return p, nil, err
	}
	r.Record.Secrets.Add(engine.SecretsInEnv(p.Engine.Wrapper.Apply(host.Env))...)
	if len(p.Engine.Wrapper.Settings()) > 0 {
		host = host.under(p.Engine.Wrapper)
		source = source.In(host.Folder)
	}
	p.Cwd = host.Cwd
	p.Private = r.Private
	p.defaults = host.InitDefaults
	p.Env, err = r.relayEngineLog(host.Env)
	if err != nil {
		return p, nil, err
	}
	p.Project = source.Snapshot(p.Engine.IsOpenTofu())
	r.Record.Secrets.Add(p.Project.SourceCredentials()...)
	if wants.Plan != nil {
		err = r.admitPlan(ctx, p.Project, wants.Plan)
	}
	if err := cmp.Or(err, r.admit(ctx, p.Project)); err != nil {
		return p, nil, err
	}
	problems = p.Engine.CheckFlags(wants.Flags)
	problems.AddHCL(p.Project.TooLarge) // the engine's init would never end
	if p.Project.RootMistakes.HasErrors() {
		// Which variables are declared, or sensitive, cannot be known.
		return p, append(problems, p.Project.Root.Quote(p.Project.RootMistakes)...), nil
	}
	variables, more := inputs.ReadVariables(p.Project.Root, host.Env, host.varsFor(wants.Plan, wants.Init.Vars), r.Record.Secrets)
	p.Variables = variables
	r.Record.SetOrdinary(p.Project.ClearText)
	if wants.PlanPath == "" && plan == nil { // a saved plan knows better which of its values are ordinary
		r.Record.AddOrdinary(variables.Ordinary()...)
	}
	if len(wants.Init.Vars) == 0 && !p.Engine.Has(wants.ReadsVariables) {
		return p, problems, nil
	}
	return p, append(problems, more...), nil
}

// readBackendSettings reads -backend-config, and learns the backend's credentials.
func (r Preparer) readBackendSettings(p Prepared, options arguments.Init) (inputs.BackendConfig, diags.Diagnostics) {
	snapshot, defaults := p.Project, p.defaults.BackendConfig
	if options.NoBackend {
		defaults = nil
	}
	settings, problems := snapshot.ReadBackendConfig(defaults, options.Backend.Config)
	r.Record.Secrets.Add(engine.Credentials(settings.Settings())...)
	r.Record.Secrets.Add(engine.Credentials(snapshot.Root.BackendSettings())...)
	r.Record.Secrets.Add(engine.CredentialsInEnv(snapshot.DeclaredBackend(), snapshot.Env)...)
	if problems.HasErrors() {
		return inputs.BackendConfig{}, problems
	}
	return settings, problems
}

// Peek reads what a run would, and starts and tells nothing. It needs no engine. What cannot be read is left out.
func (r Preparer) Peek(ctx context.Context, wants Wants, openTofu bool) (p Prepared, given inputs.BackendConfig) {
	host := r.Options
	host.Download = nil
	site, _ := r.Site() // what it lacks keeps only a wrapper from being seen
	if found, err := host.findEngine(ctx, site, project.Open(host.Folder), nil); err == nil {
		host = host.under(found.Wrapper)
	}
	p.Project = wants.source(host.Folder).Snapshot(openTofu)
	if !p.Project.RootMistakes.HasErrors() {
		p.Variables, _ = inputs.ReadVariables(p.Project.Root, host.Env, host.varsFor(nil, wants.Init.Vars), &redact.Set{})
	}
	given, _ = p.Project.ReadBackendConfig(host.InitDefaults.BackendConfig, wants.Init.Backend.Config)
	p.Backend, _ = surveyByConfig(given, wants)(p.Project, nil)
	return p, given
}
