package clicmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/modules"
)

func inspectCommand() subcommand {
	return subcommand{
		name:     "inspect",
		synopsis: "List the variables, outputs, providers, modules and programs, without running anything",
		about:    "It needs no init and no engine. Under -json the result also has the variables as a JSON Schema.",
		flags:    viewFlags(),
		run: func(ctx context.Context, inv *invocation, args []string) int {
			_, problems := parseOperands(viewFlags(), args, 0)
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			quiet := inv.Host
			quiet.View = nil
			tree, err := command.Inspect{Host: quiet}.Run(ctx)
			problems.AddError(err)
			if !inv.options.JSON && err == nil {
				printTree(inv.Stdout, tree)
			}
			return inv.conclude(ctx, problems, map[string]any{"configuration": tree, "variables_schema": tree.JSONSchema()})
		},
	}
}

func printTree(w io.Writer, tree *modules.Tree) {
	var tables []string
	table := func(count int, head []string, row func(i int) []string) {
		rows := [][]string{head}
		for i := range count {
			rows = append(rows, row(i))
		}
		if count > 0 {
			tables = append(tables, safetext.Table(rows))
		}
	}
	table(len(tree.Variables), []string{"VARIABLE", "TYPE", "DEFAULT", "DESCRIPTION"}, func(i int) []string {
		v := tree.Variables[i]
		value := cmp.Or(string(v.Default), "(sensitive)")
		if v.Required {
			value = "(required)"
		}
		return []string{v.Name, cell(v.Type), cell(value), cell(v.Description)}
	})
	table(len(tree.Outputs), []string{"OUTPUT", "DESCRIPTION"}, func(i int) []string {
		return []string{tree.Outputs[i].Name, cell(tree.Outputs[i].Description)}
	})
	table(len(tree.Providers), []string{"PROVIDER", "CONSTRAINTS", "LOCKED"}, func(i int) []string {
		p := tree.Providers[i]
		return []string{p.Address, strings.Join(p.Constraints, ", "), p.Version}
	})
	table(len(tree.Calls), []string{"MODULE", "SOURCE", "VERSION", ""}, func(i int) []string {
		call := tree.Calls[i]
		if !call.Read {
			return []string{call.Address, call.Source, call.Version, "(not installed, so not inspected)"}
		}
		return []string{call.Address, call.Source, call.Version}
	})
	table(len(tree.Programs), []string{"RUNS A PROGRAM", "IN", "AT"}, func(i int) []string {
		p := tree.Programs[i]
		return []string{p.Type, p.Address, p.Place}
	})
	fmt.Fprint(w, cmp.Or(strings.Join(tables, "\n"), "It has no variables, outputs, providers or modules, and runs no program.\n"))
}

// cell puts a text on one short line. The JSON has all of it.
func cell(text string) string {
	const widest = 60
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > widest {
		return string(line[:widest-3]) + "..."
	}
	return string(line)
}
