package clicmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// ask prints a question and reads one line, unless ctx ends first.
func (inv *invocation) ask(ctx context.Context, question string, hidden bool) (string, error) {
	if inv.input == nil {
		inv.input = bufio.NewReader(inv.Stdin)
	}
	read := func() (string, error) { return inv.input.ReadString('\n') }
	if f, ok := inv.Stdin.(*os.File); ok && hidden && term.IsTerminal(int(f.Fd())) {
		if before, err := term.GetState(int(f.Fd())); err == nil {
			defer term.Restore(int(f.Fd()), before) //nolint:errcheck // the terminal is gone
		}
		read = func() (string, error) {
			line, err := term.ReadPassword(int(f.Fd()))
			return string(line), err
		}
	}
	fmt.Fprintf(inv.Stdout, "%s\n\n  Enter a value: ", safetext.Terminal(question))
	defer fmt.Fprintln(inv.Stdout)

	type answer struct {
		line string
		err  error
	}
	answered := make(chan answer, 1)
	go func() {
		line, err := read()
		if errors.Is(err, io.EOF) && line != "" {
			err = nil
		}
		answered <- answer{strings.TrimRight(line, "\r\n"), err}
	}()
	select {
	case a := <-answered:
		return a.line, a.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (inv *invocation) askVariable(ctx context.Context, v command.Variable) (string, error) {
	return inv.ask(ctx, strings.TrimRight("var."+v.Name+"\n  "+v.Description, " \n"), v.Sensitive)
}

// confirm asks a question that only "yes" answers. The end of input is a no.
func (inv *invocation) confirm(ctx context.Context, question string) (bool, error) {
	if inv.options.NoInput {
		return false, diags.Failure(&diags.InvalidArgumentsError{}, "Nothing can approve the plan", "Prompts are off. Add -auto-approve, or apply a saved plan.")
	}
	answer, err := inv.ask(ctx, question+"\n  Only 'yes' goes ahead.", false)
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return strings.TrimSpace(answer) == "yes", err
}

func (inv *invocation) approve(ctx context.Context, plan *plans.Plan) (bool, error) {
	question := "Apply these changes"
	switch plan.Header.Mode {
	case plans.Destroy:
		question = "Destroy these resources for good"
	case plans.RefreshOnly:
		question = "Record these outside changes in the state"
	}
	if workspace := plan.Header.Workspace; workspace != "" && workspace != engine.DefaultWorkspace {
		question += fmt.Sprintf(" in workspace %q", workspace)
	}
	return inv.confirm(ctx, question+"?")
}
