package command

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/inputs"
	"github.com/tfrun-sdk/tfrun/internal/planfile"
)

// open finds the engine and reads the root module and the variables. It returns
// the problems instead of reporting them, so that the caller can add its own.
// The plan is nil unless the run is to use a saved one.
func (r *run) open(ctx context.Context, flags []arguments.Flag, vars arguments.Vars, plan *planfile.File) (problems diags.Diagnostics, ok bool) {
	if !r.findEngine(ctx, plan) {
		return nil, false
	}
	problems = r.Engine.CheckFlags(flags)
	var mistakes hcl.Diagnostics
	r.root, mistakes = config.Load(r.folder.Dir, r.folder.OpenTofu)
	if mistakes.HasErrors() {
		// Which variables are declared, or sensitive, cannot be known.
		return append(problems, r.withSnippets(mistakes)...), true
	}
	var more diags.Diagnostics
	r.vars, more = inputs.ReadVariables(r.root, r.env, vars, &r.secrets)
	return append(problems, more...), true
}

func (r *run) findEngine(ctx context.Context, plan *planfile.File) bool {
	request := engine.Request{Named: r.host.Engine, Dir: r.folder.Dir, Env: r.env, Download: (*engine.Download)(r.host.Download)}
	request.Constraints = func(name string) (all []string) {
		tree, _ := config.LoadTree(r.folder.Dir, r.folder.DataDir(), name == engine.OpenTofu)
		for _, m := range tree.Modules {
			all = append(all, m.RequiredVersions...)
		}
		return all
	}
	if plan != nil && plan.Readable {
		request.Prefer = plan.EngineName()
		request.Constraints = func(string) []string {
			release, _, _ := strings.Cut(plan.EngineVersion, "-")
			return []string{"= " + release}
		}
	}
	e, err := engine.Find(ctx, request)
	if !r.check(err) {
		return false
	}
	r.Engine, r.folder.OpenTofu = e, e.IsOpenTofu()
	if plan != nil && plan.Readable && (plan.EngineVersion != e.Version || request.Prefer != "" && request.Prefer != e.Name) {
		maker := "version " + plan.EngineVersion
		if request.Prefer != "" {
			maker = engine.Title(request.Prefer) + " " + plan.EngineVersion
		}
		return r.fail(&diags.EngineVersionError{}, "The plan was made by another engine",
			fmt.Sprintf("The plan was made by %s, and this is %s. Choose the plan's engine with -engine, or plan again.", maker, e))
	}
	return true
}

// withSnippets converts mistakes in the root module, and quotes their lines.
func (r *run) withSnippets(mistakes hcl.Diagnostics) (problems diags.Diagnostics) {
	problems.AddHCL(mistakes)
	for i, mistake := range mistakes {
		for _, file := range r.root.Files {
			place := mistake.Subject
			if place == nil || file.Body.MissingItemRange().Filename != place.Filename || place.Start.Byte > len(file.Bytes) {
				continue
			}
			start := strings.LastIndexByte(string(file.Bytes[:place.Start.Byte]), '\n') + 1
			code, _, _ := strings.Cut(string(file.Bytes[start:]), "\n")
			problems[i].Snippet = &diags.Snippet{
				Code: code, StartLine: place.Start.Line, Values: []diags.SnippetValue{},
				HighlightStart: place.Start.Byte - start, HighlightEnd: min(place.End.Byte-start, len(code)),
			}
		}
	}
	return problems
}

// requireVariables asks the host for the missing variables when nothing else is
// wrong, and reports them when it cannot.
func (r *run) requireVariables(ctx context.Context, missing []*config.Variable, problems *diags.Diagnostics, why string) {
	cause := &diags.MissingVariableError{}
	for _, v := range missing {
		if r.host.AskVariable != nil && !problems.HasErrors() {
			answer, err := r.host.AskVariable(ctx, Variable{Name: v.Name, Description: v.Description, Sensitive: v.Sensitive || v.Ephemeral})
			if err == nil {
				problems.Add(r.vars.Add(r.folder.Dir, arguments.Vars{arguments.Text(v.Name, answer)})...)
				continue
			} else if ctx.Err() != nil {
				problems.Add(cancellation(ctx.Err()))
				return
			}
		}
		cause.Names = append(cause.Names, v.Name)
		mistake := &hcl.Diagnostic{
			Severity: hcl.DiagError,
			Summary:  "No value for required variable",
			Detail:   fmt.Sprintf("The variable %q %s. Set it with -var, -var-file or TF_VAR_%[1]s.", v.Name, why),
		}
		if v.Range.Filename != "" {
			mistake.Subject = &v.Range
		}
		d := r.withSnippets(hcl.Diagnostics{mistake})[0]
		d.Cause = cause
		problems.Add(d)
	}
}

// writeVariables puts the variables in private files.
func (r *run) writeVariables() bool {
	var ok bool
	r.VarFiles, ok = r.writePrivate(r.vars.Files, "vars")
	return ok
}

func (r *run) writePrivate(files inputs.Files, prefix string) ([]string, bool) {
	paths, err := files.Write(r.private, prefix)
	if r.Origins == nil {
		r.Origins = map[string]string{}
	}
	for i, path := range paths {
		r.Origins[filepath.Base(path)] = files[i].Origin
	}
	return paths, r.check(err)
}

// withVariables returns a subcommand's arguments, with the variable files if it takes them.
func (r *run) withVariables(subcommand string, args ...string) []string {
	var files []string
	if r.Engine.TakesVariables(subcommand) {
		for _, path := range r.VarFiles {
			files = append(files, "-var-file="+path)
		}
	}
	return slices.Concat(strings.Fields(subcommand), files, args)
}
