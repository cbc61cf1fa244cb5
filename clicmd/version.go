package clicmd

import (
	"context"
	"fmt"
	"runtime"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/buildinfo"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/safetext"
)

func versionCommand() subcommand {
	return subcommand{
		name:     "version",
		synopsis: "Print tfrun's version and the engine's",
		flags:    viewFlags()[:1],
		document: true,
		run: func(ctx context.Context, inv *invocation, args []string) int {
			if _, problems := parseOperands(viewFlags(), args, 0); problems.HasErrors() {
				return inv.refuse(ctx, problems)
			}
			inv.Host.Download = nil // asking for a version is no reason to fetch an engine
			found, err := command.Version{Host: inv.Host}.Run(ctx)
			platform := runtime.GOOS + "_" + runtime.GOARCH
			switch {
			case inv.options.JSON:
				// terraform_version is where tools look, for either engine.
				fmt.Fprintf(inv.Stdout, "%s\n", jsontree.Marshal(map[string]string{
					"tfrun_version": buildinfo.Version(), "platform": platform,
					"terraform_version": found.Version, "engine": found.Name, "engine_path": found.Path,
				}))
			case err != nil:
				fmt.Fprintf(inv.Stdout, "tfrun %s on %s\n%s\n", buildinfo.Version(), platform, err)
			default:
				fmt.Fprintf(inv.Stdout, "tfrun %s on %s\n%s v%s at %s\n", buildinfo.Version(), platform, engine.Title(found.Name), found.Version, safetext.Line(found.Path))
			}
			return 0
		},
	}
}
