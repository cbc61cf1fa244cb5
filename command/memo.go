package command

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/planfile"
)

// memo is what another host must know to finish a run, or to repair after it.
// It is part of the journal's format.
type memo struct {
	Engine  *engine.Engine  `json:"engine"`
	Backend backend.Backend `json:"backend"`
	// Standalone holds the settings of a backend other than the one that the folder
	// is initialised with: a saved plan's, or the file of -state.
	Standalone json.RawMessage `json:"standalone,omitempty"`

	Secrets  []string `json:"secrets,omitempty"`
	VarFiles []string `json:"var_files,omitempty"`
	// Origins maps the names of private copies to the paths that the user gave.
	Origins map[string]string `json:"origins,omitempty"`

	Step stepMemo `json:"step"`

	// Unread says that the apply starts before its plan has been read and announced.
	Unread bool `json:"unread,omitempty"`
	// PlanFile is the private plan, and Out where the user wants it.
	PlanFile         string        `json:"plan_file,omitempty"`
	Out              string        `json:"out,omitempty"`
	Note             planfile.Note `json:"note"`
	DetailedExitCode bool          `json:"detailed_exitcode,omitempty"`
	ShowSensitive    bool          `json:"show_sensitive,omitempty"`
	StateOut         string        `json:"state_out,omitempty"`
	// Protect lists the state files and folders to make private after the apply.
	Protect []string `json:"protect,omitempty"`

	// Digests holds a keyed hash of each sensitive output, by which an attach can
	// tell that the state still has this run's value.
	Digests map[string][]byte `json:"digests,omitempty"`
	Salt    string            `json:"salt,omitempty"`
}

// stepMemo describes the latest start of the engine.
type stepMemo struct {
	Name    string    `json:"name"`
	Number  int       `json:"number"`
	Started time.Time `json:"started"`
	// Working is when the engine first did something that needs the state's lock.
	Working  time.Time `json:"working,omitzero"`
	Unlocked bool      `json:"unlocked,omitempty"`
	// Hosted says that the host was serving providers to the engine.
	Hosted bool `json:"hosted,omitempty"`
	// Announced says that the plan step has shown the changes already.
	Announced bool `json:"announced,omitempty"`
}

const memoFile = "memo.json"

func (r *run) saveMemo() error {
	if r.journal == nil {
		return nil
	}
	r.Secrets = r.secrets.List()
	text, _ := json.Marshal(r.memo)
	return r.journal.Write(filepath.Join("private", memoFile), text)
}

// loadMemo reads the memo of an unfinished run, or what a finished one kept of it.
func (r *run) loadMemo(dir string) bool {
	text, err := os.ReadFile(filepath.Join(dir, memoFile))
	if err != nil || json.Unmarshal(text, &r.memo) != nil || r.Engine == nil {
		return false
	}
	r.secrets.Add(r.Secrets...)
	r.folder.OpenTofu = r.Engine.IsOpenTofu()
	return true
}

// keepMemo keeps the way to the state, without the run's secrets, when a later
// attach or repair will need it.
func (r *run) keepMemo(result *Result) {
	lostState := result.Errors.StateNotSaved != nil && r.Step.Name == "apply" // and was not just refused over another's
	if r.journal == nil || r.Digests == nil && result.Errors.EngineKilled == nil && !lostState {
		return
	}
	kept := memo{Engine: r.Engine, Backend: r.Backend, Standalone: r.Standalone, Step: r.Step, Digests: r.Digests, Salt: r.Salt}
	text, _ := json.Marshal(kept)
	_ = r.journal.Write(memoFile, text) // its absence is reported when it is needed
}
