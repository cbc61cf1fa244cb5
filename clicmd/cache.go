package clicmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/internal/sys/shelf"
	"github.com/tfrun-sdk/tfrun/plugin"
	"golang.org/x/term"
)

type cacheOptions struct{ unusedFor time.Duration }

func (o *cacheOptions) flags() []arguments.Flag {
	return append(viewFlags(), arguments.Flag{
		Name: "unused-for", Argument: "DURATION", Value: flagvalue.Duration(&o.unusedFor), Help: "Prune only what no run has used for so long, such as 720h.",
	})
}

func cacheCommand() subcommand {
	return subcommand{
		name:     "cache",
		operands: "[prune]",
		synopsis: "Show what the cache holds, or prune it",
		about:    "Pruning removes the providers and modules that no run is using. They are downloaded again when they are needed.",
		flags:    new(cacheOptions).flags(),
		run: func(ctx context.Context, inv *invocation, args []string) int {
			var o cacheOptions
			action, problems := parseOperands(o.flags(), args, 1)
			if action != "prune" && (action != "" || o.unusedFor != 0) {
				problems.Fail(&diags.InvalidArgumentsError{}, "Unknown action", `The only one is "prune", and -unused-for goes with it.`)
			}
			if problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			broker, _ := inv.Host.Broker.(*plugin.Broker)
			broker = cmp.Or(broker, &plugin.Broker{})
			report := map[string][]plugin.CacheEntry{}
			if action == "prune" {
				report["removed"] = append([]plugin.CacheEntry{}, broker.Prune(inv.Host.Env, o.unusedFor)...)
			}
			report["cached"] = append(downloadedEngines(inv), broker.Cached(inv.Host.Env)...)
			if !inv.options.JSON {
				printCache(inv, report["cached"], report["removed"])
			}
			return inv.conclude(ctx, nil, report)
		},
	}
}

func downloadedEngines(inv *invocation) []plugin.CacheEntry {
	entries := []plugin.CacheEntry{}
	for _, s := range shelf.List(engine.DownloadDir(inv.env())) {
		entries = append(entries, plugin.CacheEntry{Kind: "engine", Name: s.Label, Bytes: s.Bytes, LastUsed: s.LastUsed})
	}
	return entries
}

// printCache takes nil for what was removed if nothing was to be.
func printCache(inv *invocation, cached, removed []plugin.CacheEntry) {
	rows := [][]string{{"KIND", "NAME", "SIZE", "LAST USED"}}
	for _, e := range cached {
		used := e.LastUsed.Local().Format(time.DateTime)
		if e.InUse {
			used = "in use"
		} else if e.Kind == "engine" || e.Kind == "facts" { // whose use is not noted
			used = "-"
		}
		rows = append(rows, []string{e.Kind, e.Name, sizeOf(e), used})
	}
	if len(cached) > 0 {
		fmt.Fprintln(inv.Stdout, safetext.Table(rows))
	}
	if removed != nil {
		fmt.Fprintf(inv.Stdout, "Removed %s of providers and modules.\n", sizeOf(removed...))
	}
	fmt.Fprintf(inv.Stdout, "The cache holds %s.\n", sizeOf(cached...))
}

func sizeOf(entries ...plugin.CacheEntry) string {
	var total uint64
	for _, e := range entries {
		total += uint64(e.Bytes)
	}
	return humanize.Bytes(total)
}

// progressOn returns the host's Progress for a stream, or nil unless that is a terminal.
func progressOn(stream io.Writer) func(string) {
	if file, isFile := stream.(*os.File); !isFile || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	return func(message string) { fmt.Fprintln(stream, safetext.Terminal(message)) }
}
