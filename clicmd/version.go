package clicmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/buildinfo"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
)

func versionCommand() subcommand {
	return subcommand{
		name:     "version",
		manifest: takesPlaceIfKnown,
		synopsis: "Print the engine's version and tfrun's",
		flags:    viewFlags()[:1],
		document: true,
		run: func(ctx context.Context, inv *invocation, args []string) int {
			if _, problems := parseOperands(viewFlags(), args, 0); problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			inv.Host.Download = nil // asking for a version is no reason to fetch an engine
			found, err := command.Version{Host: inv.Host}.Run(ctx)
			var own engine.Output
			if err == nil {
				call := place(inv)
				call.Args = engine.Version(inv.options.JSON)
				own, err = (&engine.Engine{Path: found.Path}).Run(ctx, call)
				err = cmp.Or(err, own.Err(engine.Place{Dir: call.Dir}))
			}
			fmt.Fprintln(inv.Stdout, versionText(found, own, err, inv.options.JSON))
			return 0
		},
	}
}

// versionText adds to what the engine printed, which comes first since tools such as Terragrunt read that.
func versionText(found command.Engine, own engine.Output, err error, asJSON bool) string {
	platform := runtime.GOOS + "_" + runtime.GOARCH
	switch {
	case asJSON:
		members := map[string]any{
			"tfrun_version": buildinfo.Version(), "platform": platform,
			"terraform_version": found.Version, "engine": found.Name, "engine_path": found.Path,
		}
		_ = json.Unmarshal(own.Document(), &members) // with no engine there are no more
		return string(jsontree.Marshal(members))
	case err != nil:
		return fmt.Sprintf("tfrun %s on %s\n%s", buildinfo.Version(), platform, err)
	}
	return fmt.Sprintf("%s\ntfrun %s on %s, with the engine at %s", safetext.Terminal(string(own.Stdout)), buildinfo.Version(), platform, safetext.Line(found.Path))
}
