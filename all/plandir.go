package all

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
	"github.com/tfrun-sdk/tfrun/roots"
)

// indexName is the file that lists a folder's plans. It is written last, so a folder that has it is whole.
const indexName = "tfrun-plans.json"

const indexVersion = 1

type index struct {
	Version int  `json:"version"`
	Destroy bool `json:"destroy,omitempty"`
	// Commit is that of the checkout, if it is one of git's.
	Commit string `json:"commit,omitempty"`
	// Roots lists every selected root. One whose plan failed or was skipped has none.
	Roots []indexEntry `json:"roots"`
}

type indexEntry struct {
	Name        string    `json:"name"`
	Provisional bool      `json:"provisional,omitempty"`
	Plan        *rootPlan `json:"plan,omitempty"`
	// NeedsApproval says that the root will be planned again, and is not known to come out as approved.
	NeedsApproval bool `json:"needs_approval,omitempty"`
	// Why says why it was selected. Sources is [setup.sources], and Tracked is as in a [roots.Revision].
	Tracked string `json:"tracked,omitempty"`
	Why     string `json:"why,omitempty"`
	Sources string `json:"sources,omitempty"`
	// SHA256 is that of the plan's file.
	SHA256  string          `json:"sha256,omitempty"`
	Request journal.Request `json:"request"`
	// Reads holds the remote states that only the root's plan has shown.
	Reads []roots.RemoteState `json:"reads,omitempty"`
}

// IsPlanDir reports whether a [Plan] has saved its plans in the folder.
func IsPlanDir(dir string) bool { return files.Exists(filepath.Join(dir, indexName)) }

func cannotSave(err error) error {
	if err == nil {
		return nil
	}
	return report.InvalidArguments("Cannot save the plans", "%s.", err)
}

// clearPlanDir makes the folder, and removes the plans that an earlier command saved there.
func clearPlanDir(dir string) error {
	earlier, _ := readIndex(dir) // without one, there is nothing of tfrun's to remove
	err := errors.Join(os.MkdirAll(dir, 0o700), os.RemoveAll(filepath.Join(dir, indexName)))
	for _, entry := range earlier.Roots {
		if entry.Plan != nil && entry.Plan.File != "" {
			_ = os.Remove(filepath.Join(dir, entry.Plan.File)) // no index will name it
		}
	}
	return cannotSave(err)
}

func writeIndex(s *session, dir string) error {
	saved := index{Version: indexVersion, Destroy: s.destroy, Commit: s.revision.Commit, Roots: []indexEntry{}}
	for _, u := range s.selected() {
		entry := indexEntry{Name: u.Name, Provisional: u.outcome.Provisional, Plan: u.plan, Request: describeRequest(u.setup, rand.Text()), Reads: u.learned}
		entry.NeedsApproval = u.outcome.NeedsApproval || u.plan == nil
		entry.Why = u.outcome.Why
		entry.Sources = u.sources()
		entry.Tracked = s.revision.Tracked[u.Name]
		if u.plan != nil && u.plan.File != "" {
			file, err := planfile.Read(filepath.Join(dir, u.plan.File))
			if err == nil {
				entry.SHA256, err = file.SHA256()
			}
			if err != nil {
				return cannotSave(err)
			}
		}
		saved.Roots = append(saved.Roots, entry)
	}
	return cannotSave(files.Replace(filepath.Join(dir, indexName), jsontree.Marshal(saved), 0o600))
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func readIndex(dir string) (index, error) {
	var saved index
	text, err := textfile.Read(filepath.Join(dir, indexName))
	if errors.Is(err, fs.ErrNotExist) {
		return index{}, errors.New("it does not exist. `all plan -out-dir` writes it once every root is planned")
	}
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err != nil {
		return index{}, err
	}
	if saved.Version != indexVersion {
		return index{}, fmt.Errorf("it has version %d, and this tfrun reads version %d", saved.Version, indexVersion)
	}
	for _, entry := range saved.Roots {
		if entry.Plan != nil && entry.Plan.File != "" && !filepath.IsLocal(entry.Plan.File) {
			return index{}, fmt.Errorf("the plan of %s is outside the folder", entry.Name)
		}
	}
	return saved, nil
}

// openPlanDir selects the roots of a folder of plans, and gives each its plan, approved.
func openPlanDir(ctx context.Context, s *session, dir string) error {
	saved, err := readIndex(dir)
	if err != nil {
		return report.InvalidArguments("Cannot read the saved plans", "%s: %s.", filepath.Join(dir, indexName), err)
	}
	s.destroy = saved.Destroy
	s.plansDigest = digest(saved)
	s.revision.Commit = saved.Commit
	var filter roots.Filter
	for _, entry := range saved.Roots {
		filter.Dirs = append(filter.Dirs, entry.Name)
	}
	if filter.Dirs == nil {
		s.warnings.Warn("No root is selected", "The command that saved the plans selected none.")
		return nil
	}
	if err := s.open(ctx, filter); err != nil {
		return err
	}
	for _, u := range s.units {
		u.ReadOnly = true // a root that lies within a planned one was not planned for that
	}
	for _, entry := range saved.Roots {
		err = errors.Join(err, adopt(s.byName[entry.Name], entry, dir, s.scratch.Path))
	}
	err = cmp.Or(checkSameSources(ctx, s, saved), err)
	for _, entry := range saved.Roots {
		for _, read := range entry.Reads {
			if s.addLender(ctx, read.Root); err == nil && s.byName[read.Root] != nil {
				s.byName[entry.Name].learn(ctx, s, read)
			}
		}
	}
	return err
}

// checkSameSources goes by content, so the commit that merges an approved change will do.
func checkSameSources(ctx context.Context, s *session, saved index) error {
	tracked := s.selection.Revision(ctx).Tracked
	differ := func(then, now string) bool { return then != "" && now != "" && then != now }
	var names []string
	for _, entry := range saved.Roots {
		if u := s.byName[entry.Name]; u != nil && (differ(entry.Sources, u.sources()) || differ(entry.Tracked, tracked[entry.Name])) {
			names = append(names, entry.Name)
		}
	}
	if names == nil {
		return nil
	}
	return diags.Failure(&diags.StalePlanError{}, "The plans were made from other code", fmt.Sprintf(
		"The files or the settings of %s differ from those that were planned. Nothing was applied. Check out %s, or plan again.", verdicttext.SomeOf(names), cmp.Or(saved.Commit, "that code")))
}

// adopt gives a root its saved plan. It works on a copy, so that what is checked is what is applied.
func adopt(u *unit, entry indexEntry, dir, scratch string) error {
	if u == nil {
		return report.InvalidArguments("A planned root is gone", "The plans have %s, which is not a root here. Apply them from the folder and the commit that they were made in.", entry.Name)
	}
	u.ReadOnly = false
	u.outcome.NeedsApproval = entry.NeedsApproval
	u.outcome.Why = entry.Why
	u.plannedWith = entry.Request
	u.plan = entry.Plan
	if u.plan != nil {
		u.plan.approved = true
		u.plan.dir = filepath.Join(scratch, "saved")
	}
	if u.plan == nil || u.plan.File == "" { // it is sure to be planned again
		return checkSameVariables(u)
	}
	path := filepath.Join(dir, u.plan.File)
	file, err := planfile.Read(path)
	var digest string
	if err == nil {
		digest, err = file.SHA256()
	}
	if errors.Is(err, planfile.ErrNotPlan) || err == nil && digest != entry.SHA256 {
		err = fmt.Errorf("%s is not the file that was saved", path)
	}
	if err != nil {
		return report.InvalidArguments("Cannot read the saved plans", "The plan of %s: %s. Plan again.", u.Name, err)
	}
	return errors.Join(os.MkdirAll(u.plan.dir, 0o700), files.ReplaceWith(filepath.Join(u.plan.dir, u.plan.File), 0o600, file.Write))
}

// checkSameVariables refuses to plan a root again with other values than its saved plan was made with.
func checkSameVariables(u *unit) error {
	if u.varsErr != nil {
		return u.varsErr
	}
	if differences := u.plannedWith.Differences(describeRequest(u.setup, u.plannedWith.Salt)); differences != "" {
		return report.InvalidArguments("The plans were made with other values",
			"%s has to be planned again, and this command differs from the plan's in: %s. Give apply the variables and the workspace that plan had.", u.Name, differences)
	}
	return nil
}
