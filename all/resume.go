package all

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/views"
)

// maxRunID leaves room for the root's key and the number of its apply.
const maxRunID = 100

// A command with an id keeps no progress of its own. Each apply of a root is a run with the
// id ID.KEY.N, so the roots' journals say what has been done, whenever the command stopped.
func (root *setup) runIDPrefix(id string) string { return id + "." + keyOf(root.Root) + "." }

// nextRunID gives the id of the root's next apply, or "" for a command with no id.
func (u *unit) nextRunID(id string) string {
	if id == "" {
		return ""
	}
	u.applies++
	return u.runIDPrefix(id) + strconv.Itoa(u.applies)
}

// resume follows to their ends the applies that an earlier command with this id began.
func resume(ctx context.Context, s *session, id string) error {
	if id == "" {
		return nil
	}
	s.runID = id
	if err := claimRunID(s); err != nil {
		return err
	}
	s.walk(ctx, roots.Unordered, func(u *unit) bool {
		resumeRoot(ctx, s, u)
		return true
	})
	return nil
}

func resumeRoot(ctx context.Context, s *session, u *unit) {
	runs, _ := command.Runs{Host: u.host}.Run(ctx) // an apply that meets an id that is missing here attaches to it
	for _, run := range runs {
		if number, ok := strings.CutPrefix(run.ID, u.runIDPrefix(s.runID)); ok {
			n, _ := strconv.Atoi(number)
			u.applies = max(u.applies, n)
		}
	}
	if u.applies == 0 {
		return
	}
	saved := u.plan
	host := u.begin(s, u.host, s.operation, false)
	result, _ := command.Attach{Host: host, ID: u.runIDPrefix(s.runID) + strconv.Itoa(u.applies)}.Run(ctx)
	if concludeApply(u, result) || !mayTryAgain(&result.Result) || ctx.Err() != nil {
		return
	}
	u.plan = saved
	u.final = false
	u.outcome.Status = views.Skipped
}

// mayTryAgain reports whether a new plan would do only what an apply left undone.
func mayTryAgain(result *views.Result) bool {
	stateMayLackObjects := []diags.Kind{diags.KindStateNotSaved, diags.KindOutcomeUnknown}
	if result.Durations.Apply > 0 { // a plan changes nothing, however it ends
		stateMayLackObjects = append(stateMayLackObjects, diags.KindEngineKilled)
	}
	return !slices.Contains(stateMayLackObjects, result.ErrorKind) && (result.Status == views.Cancelled || !touched(result))
}

// claim is what the first command with an id was asked to do. Its JSON form is stored.
type claim struct {
	Format  int  `json:"format"`
	Destroy bool `json:"destroy,omitempty"`
	// Plans is the hash of the saved plans, if it was given any.
	Plans string                     `json:"plans,omitempty"`
	Roots map[string]journal.Request `json:"roots"`
}

const claimFormat = 1

// claimRunID refuses an id that another command has used, whose results would be taken for this one's.
func claimRunID(s *session) error {
	path, err := claimPath(s)
	first := claim{Format: claimFormat, Destroy: s.destroy, Plans: s.plansDigest, Roots: map[string]journal.Request{}}
	if err == nil {
		first, err = readClaim(path, first)
	}
	if err != nil {
		return diags.Failure(err, "Cannot keep a record of the command", fmt.Sprintf("Nothing was started. The cause: %s.", err))
	}
	var differing []string
	if first.Destroy != s.destroy {
		differing = append(differing, "whether it destroys")
	}
	if first.Plans != s.plansDigest {
		differing = append(differing, "the saved plans")
	}
	for _, u := range s.selected() {
		if before, known := first.Roots[u.Name]; !known {
			first.Roots[u.Name] = describeRun(u.setup, rand.Text())
		} else if parts := before.Differences(describeRun(u.setup, before.Salt)); parts != "" {
			differing = append(differing, parts+" of "+u.Name)
		}
	}
	if differing != nil {
		return report.InvalidArguments("The run id is taken", "The command %q of this folder differs from this one in: %s. Choose a new id.", s.runID, strings.Join(differing, "; "))
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), files.Replace(path, jsontree.Marshal(first), 0o600))
}

func claimPath(s *session) (string, error) {
	if s.host.RunsDir != "" {
		return filepath.Join(s.host.RunsDir, s.runID+".json"), nil
	}
	home, err := journal.FindHome(s.host.Dir, s.host.Env, true)
	return filepath.Join(home.Commands(), s.runID+".json"), err
}

// readClaim gives the fallback if there is no such file.
func readClaim(path string, fallback claim) (claim, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fallback, nil
	} else if err != nil {
		return claim{}, err
	}
	var stored claim
	if json.Unmarshal(text, &stored) != nil || stored.Format != claimFormat || stored.Roots == nil {
		return claim{}, fmt.Errorf("%s is damaged, or from a later release", path)
	}
	return stored, nil
}
