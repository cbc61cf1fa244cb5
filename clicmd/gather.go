package clicmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/flagvalue"
	"github.com/tfrun-sdk/tfrun/internal/safetext"
	"github.com/tfrun-sdk/tfrun/state"
)

type gatherOptions struct {
	statePath            string
	hosts, showSensitive bool
	backendConfig        []string
	vars                 arguments.Vars
	queries              []string
}

func (o *gatherOptions) flags() []arguments.Flag {
	return slices.Concat([]arguments.Flag{
		{Name: "state", Argument: "FILE", Value: flagvalue.String(&o.statePath), Help: "Read this state file, or standard input for -, with no engine."},
		{Name: "hosts", Value: flagvalue.Bool(&o.hosts), Help: "List the public and private addresses of the machines."},
		{Name: "show-sensitive", Value: flagvalue.Bool(&o.showSensitive), Help: "Do not mask sensitive values."},
		{Name: "backend-config", Argument: "NAME=VALUE|PATH", Value: flagvalue.List(&o.backendConfig), Help: "Complete a partial backend block."},
	}, o.vars.Flags(), viewFlags())
}

func gatherCommand() subcommand {
	return subcommand{
		name:     "gather",
		operands: "[QUERY...]",
		synopsis: "Pick values, or the addresses of machines, out of a state of any age",
		about: "A query is such as 'module.masters.aws_instance.master[*].private_ip' or 'output.ips'.\n" +
			"In a name, * is any text, and a step of ** is any modules. Of several queries, the first\n" +
			"that matches wins. With none, every current instance is listed.",
		flags:  new(gatherOptions).flags(),
		report: true,
		run:    runGather,
	}
}

func runGather(ctx context.Context, inv *invocation, args []string) int {
	var o gatherOptions
	var problems diags.Diagnostics
	o.queries, problems = arguments.Parse(o.flags(), args)
	// A mistake in a query shows on any state, so it need not wait for the backend.
	var miss *state.NoMatchError
	if _, err := o.gather(new(state.State)); err != nil && !errors.As(err, &miss) {
		problems.Fail(&diags.InvalidArgumentsError{}, "Invalid query", err.Error()+".")
	}
	if problems.HasErrors() {
		return inv.refuse(ctx, problems)
	}

	var found findings = gatheredValues{}
	s, err := o.read(ctx, inv)
	if err == nil {
		found, err = o.gather(s)
	}
	switch {
	case errors.As(err, &miss) && len(miss.Nearest) > 0:
		problems.Fail(miss, "Nothing matches "+strings.Join(miss.Queries, " or "), "The nearest are:\n  "+strings.Join(miss.Nearest, "\n  "))
	case errors.As(err, &miss):
		problems.Fail(miss, "Nothing matches "+strings.Join(miss.Queries, " or "), "The state has nothing of the kind.")
	case err != nil:
		problems.AddError(err)
	case !inv.options.JSON:
		text := found.text()
		if text == "" {
			fmt.Fprintln(inv.Stderr, "The state has nothing to list.")
		}
		_, err = io.WriteString(inv.Stdout, safetext.Terminal(text))
		problems.AddError(err)
	}
	return inv.conclude(ctx, problems, map[string]findings{"matches": found})
}

func (o *gatherOptions) read(ctx context.Context, inv *invocation) (*state.State, error) {
	switch o.statePath {
	case "":
		host := inv.Host
		host.View = nil // Its events would end the stream; its problems come back as the error.
		return command.State{Host: host, Backend: arguments.Backend{Config: o.backendConfig}, Vars: o.vars}.Run(ctx)
	case "-":
		return state.Read(inv.Stdin)
	}
	return state.ReadFile(config.Resolve(inv.Host.Dir, o.statePath))
}

// findings marshal as the result's "matches".
type findings interface{ text() string }

func (o *gatherOptions) gather(s *state.State) (findings, error) {
	if o.hosts {
		return o.gatherHosts(s)
	}
	var matches state.Matches
	var err error
	if len(o.queries) > 0 {
		matches, err = s.Query(o.queries...)
	} else {
		for _, inst := range s.Instances() {
			matches = append(matches, state.Match{Address: inst.Address, Value: inst.Attributes})
		}
	}
	found := make(gatheredValues, len(matches))
	for i, m := range matches {
		if o.showSensitive {
			m.Value = m.Value.Reveal()
		}
		found[i] = gatheredValue{Address: m.Owner(), Value: m.Value, place: m.String()}
		if i > 0 && matches[i-1].Owner() == m.Owner() {
			found[i-1].Path, found[i].Path = matches[i-1].Path.String(), m.Path.String()
		}
	}
	return found, err
}

type gatheredValue struct {
	Address string `json:"address"`
	// Path tells apart several values of one instance.
	Path  string      `json:"path,omitempty"`
	Value state.Value `json:"value"`
	place string
}

type gatheredValues []gatheredValue

func (found gatheredValues) text() string {
	var b bytes.Buffer
	for _, v := range found {
		b.WriteString(v.place + " = ")
		_ = json.Indent(&b, []byte(v.Value.String()), "", "  ") // A value is always valid JSON.
		b.WriteByte('\n')
	}
	return b.String()
}
