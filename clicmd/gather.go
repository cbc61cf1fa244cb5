package clicmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/state"
)

type gatherOptions struct {
	statePath            string
	hosts, showSensitive bool
	raw, ansible         bool
	filters              []state.Filter
	backendConfig        []string
	vars                 arguments.Vars
	queries              []string
}

func (o *gatherOptions) flags() []arguments.Flag {
	where := flagvalue.Value{Parse: func(text string) error {
		filter, err := state.ParseFilter(text)
		if err != nil {
			return fmt.Errorf("PATH=VALUE: %w", err)
		}
		o.filters = append(o.filters, filter)
		return nil
	}}
	tag := flagvalue.Value{Parse: func(text string) error {
		key, value, hasValue := strings.Cut(text, "=")
		if key == "" {
			return errors.New("KEY=VALUE, or KEY for any value")
		}
		if !hasValue {
			value = "*"
		}
		o.filters = append(o.filters, state.TagFilter(key, value))
		return nil
	}}
	return slices.Concat([]arguments.Flag{
		{Name: "state", Argument: "FILE", Value: flagvalue.String(&o.statePath), Help: "Read this state file, or standard input for -, with no engine."},
		{Name: "hosts", Value: flagvalue.Bool(&o.hosts), Help: "List the public and private addresses of the machines."},
		{Name: "ansible", Value: flagvalue.Bool(&o.ansible), Help: "Print the machines as an inventory for Ansible."},
		{Name: "raw", Value: flagvalue.Bool(&o.raw), Help: "Print each value alone on a line, without quotes. With -hosts, each machine's first address."},
		{Name: "where", Argument: "PATH=VALUE", Value: where, Help: "Keep the instances that have this value, in which * is any text. Repeatable."},
		{Name: "tag", Argument: "KEY[=VALUE]", Value: tag, Help: "Keep the instances that have this tag or label. Repeatable."},
		{Name: "show-sensitive", Value: flagvalue.Bool(&o.showSensitive), Help: "Do not mask sensitive values."},
		{Name: "backend-config", Argument: "NAME=VALUE|PATH", Value: flagvalue.List(&o.backendConfig), Help: "Complete a partial backend block."},
	}, o.vars.Flags(), viewFlags())
}

func gatherCommand() subcommand {
	return subcommand{
		name:     "gather",
		manifest: takesPlaceIfKnown,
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
	if o.raw && o.ansible || inv.options.JSON && (o.raw || o.ansible) {
		problems.Fail(&diags.InvalidArgumentsError{}, "Choose one format", "Give just one of -raw, -ansible and -json.")
	}
	if problems.HasErrors() {
		return inv.refuse(ctx, problems)
	}

	var found findings = gatheredValues{}
	s, err := o.read(ctx, inv)
	if err == nil {
		if !o.showSensitive {
			s = concealVariables(s, inv.Host.Dir, inv.env(), o.vars)
		}
		found, err = o.gather(s)
	}
	switch {
	case errors.As(err, &miss) && len(miss.Nearest) > 0:
		problems.Fail(miss, "Nothing matches "+strings.Join(miss.Queries, " or "), "The nearest are:\n  "+strings.Join(miss.Nearest, "\n  "))
	case errors.As(err, &miss):
		problems.Fail(miss, "Nothing matches "+strings.Join(miss.Queries, " or "), "The state has nothing of the kind.")
	case err != nil:
		problems.AddError(err)
	case len(o.filters) > 0 && found.count() == 0:
		problems.Fail(&state.NoMatchError{Queries: o.queries}, "Nothing passes the filters", "An instance must have every value of -where and -tag.")
	case !inv.options.JSON:
		problems.AddError(o.print(inv, found, s))
	}
	return inv.conclude(ctx, problems, map[string]findings{"matches": found})
}

// print writes the findings in the chosen form. If a value does not suit that form, it writes nothing.
func (o *gatherOptions) print(inv *invocation, found findings, s *state.State) (err error) {
	var text string
	var leftOut []string
	switch {
	case o.ansible:
		text, leftOut, err = ansibleInventory(found.(gatheredHosts), s)
	case o.raw:
		text, leftOut, err = found.rawText()
	default:
		text = found.text()
	}
	if err != nil {
		return err
	}
	for _, machine := range leftOut {
		fmt.Fprintf(inv.Stderr, "%s is left out, since it has no address yet.\n", safetext.Line(machine))
	}
	if found.count() == 0 {
		fmt.Fprintln(inv.Stderr, "The state has nothing to list.")
	}
	// A script gets the very bytes.
	if file, isFile := inv.Stdout.(*os.File); !o.raw || isFile && term.IsTerminal(int(file.Fd())) {
		text = safetext.Terminal(text)
	}
	_, err = io.WriteString(inv.Stdout, text)
	return err
}

// errSensitive keeps a script from taking the mask for a value.
func errSensitive(place string) error {
	return diags.Failure(&diags.InvalidArgumentsError{}, place+" is sensitive", "Add -show-sensitive to print it.")
}

// picks reports whether an instance passes every filter. An output, which has none, passes only if there are none.
func (o *gatherOptions) picks(inst *state.Instance) bool {
	return !slices.ContainsFunc(o.filters, func(f state.Filter) bool { return inst == nil || !f.Picks(inst) })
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
	return state.ReadFile(files.Resolve(inv.Host.Dir, o.statePath))
}

// findings marshal as the result's "matches".
type findings interface {
	count() int
	text() string
	// rawText gives a line for each finding, and lists the machines that have no address for one.
	rawText() (text string, leftOut []string, err error)
}

func (o *gatherOptions) gather(s *state.State) (findings, error) {
	if o.hosts || o.ansible {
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
	matches = slices.DeleteFunc(matches, func(m state.Match) bool { return !o.picks(s.Instance(m.Address)) })
	found := make(gatheredValues, len(matches))
	for i, m := range matches {
		if o.showSensitive {
			m.Value = m.Value.Reveal()
		}
		found[i] = gatheredValue{Address: m.Owner(), Value: m.Value, place: m.String()}
		if i > 0 && matches[i-1].Owner() == m.Owner() {
			found[i-1].Path = matches[i-1].Path.String()
			found[i].Path = m.Path.String()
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

func (found gatheredValues) count() int { return len(found) }

func (found gatheredValues) rawText() (string, []string, error) {
	var b strings.Builder
	for _, v := range found {
		var value any
		_ = v.Value.Decode(&value) // Anything fits.
		switch value.(type) {
		case string, json.Number, bool:
		default:
			return "", nil, diags.Failure(&diags.InvalidArgumentsError{}, v.place+" is not a string, a number or a boolean",
				"-raw prints only those. End the query with [*] for the elements of a list, or use -json.")
		}
		if v.Value.IsSensitive() {
			return "", nil, errSensitive(v.place)
		}
		fmt.Fprintln(&b, value)
	}
	return b.String(), nil, nil
}
