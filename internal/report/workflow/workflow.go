// Package workflow holds what the commands that are made of several runs share, such as moves and upgrade.
package workflow

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/report/pump"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/safetext"
	"github.com/tfrun-sdk/tfrun/launch"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/store"
	"github.com/tfrun-sdk/tfrun/views"
)

// Log sends a line of progress.
func Log(events *pump.Pump, format string, args ...any) {
	events.Send(views.Log{Meta: views.Meta{Message: safetext.Line(fmt.Sprintf(format, args...)), Time: time.Now()}})
}

// Flush waits for the view to catch up. A viewTimeout of zero means ten seconds.
func Flush(ctx context.Context, events *pump.Pump, viewTimeout time.Duration) error {
	return cmp.Or(events.Flush(ctx, cmp.Or(viewTimeout, 10*time.Second)), events.Err())
}

// Finish sends the result's diagnostics, and then the result with the members of findings. A view
// that failed adds a warning to the result.
func Finish(ctx context.Context, events *pump.Pump, viewTimeout time.Duration, result *views.Result, findings any) {
	for _, d := range result.Diagnostics {
		events.Send(views.Diagnostic{Diagnostic: d})
	}
	events.Send(views.Finished{Result: *result, Report: jsontree.Marshal(findings)})
	if err := Flush(ctx, events, viewTimeout); err != nil {
		result.Diagnostics.Add(report.ViewWarning(err))
	}
}

// BackUp saves a copy of a workspace's state in dir, under a name that no earlier copy has, and
// returns its absolute path. An empty state needs no copy.
func BackUp(dir, workspace string, state []byte) (string, error) {
	if len(state) == 0 {
		return "", nil
	}
	name := fmt.Sprintf("%s-%s-%s.tfstate", workspace, time.Now().UTC().Format("20060102T150405Z"), rand.Text()[:10])
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err := cmp.Or(err, os.MkdirAll(dir, 0o700), files.Replace(path, state, 0o600)); err != nil {
		return "", err
	}
	return path, nil
}

// AddSummary adds the counts of one run's plan to the command's.
func AddSummary(sum *plans.Summary, part plans.Summary) {
	sum.Add += part.Add
	sum.Change += part.Change
	sum.Remove += part.Remove
	sum.Import += part.Import
	sum.Forget += part.Forget
	sum.Move += part.Move
	sum.Invoke += part.Invoke
	sum.Outputs += part.Outputs
}

// CheckHost refuses what only a command on one root can honour. A workflow has many states, and reads and copies files that no hook has a say in.
func CheckHost(hook launch.Hook, space *store.Space) error {
	if hook == nil && space == nil {
		return nil
	}
	return report.InvalidArguments("Host.Launch and Host.Store are for one root", "This command would pass them by. Run each root with package command.")
}
