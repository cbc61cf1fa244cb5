package run

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

// checkpoint is what another host must know to finish a run, or to repair after
// it. One is written before each step. It is part of the journal's format.
type checkpoint struct {
	Engine *engine.Engine `json:"engine"`
	stateLocation
	Step stepRecord `json:"step"`
	goal
	// PlanFile is the private plan that the step writes or applies.
	PlanFile string `json:"plan_file,omitempty"`

	Secrets       []string          `json:"secrets,omitempty"`
	MaskSalt      string            `json:"mask_salt,omitempty"`
	VarFiles      []string          `json:"var_files,omitempty"`
	Origins       map[string]string `json:"origins,omitempty"`
	ShowSensitive bool              `json:"show_sensitive,omitempty"`
	Noise         plans.Noise       `json:"noise,omitzero"`

	outputDigests
}

// stateLocation is the way to a run's state.
type stateLocation struct {
	Backend backend.Backend `json:"backend"`
	// Standalone holds the settings of a backend other than the one that the folder
	// is initialised with: a saved plan's, or the file of -state.
	Standalone json.RawMessage `json:"standalone,omitempty"`
	// Recorded is a digest of the state to which the folder's backend led when the
	// step began. It shows whether an init has since led the folder elsewhere.
	Recorded string `json:"recorded,omitempty"`
}

// renewed returns the location with the credentials that the folder has got for it since then.
func (l stateLocation) renewed(snapshot *project.Snapshot, given inputs.BackendConfig, since time.Time) stateLocation {
	if l.Standalone != nil && jsontree.Decode(l.Standalone, &l.Backend.Settings) == nil {
		backend.Renew(backend.AsRead(snapshot, given, nil), &l.Backend, since)
		l.Standalone = jsontree.Marshal(l.Backend.Settings)
	}
	return l
}

// goal is what remains to be done once a step has ended.
type goal struct {
	// Out is where the user wants the plan saved, with the Note.
	Out              string        `json:"out,omitempty"`
	Note             planfile.Note `json:"note"`
	DetailedExitCode bool          `json:"detailed_exitcode,omitempty"`

	// planShown is stored in the step's record.
	planShown bool
	// PlanUnread says that the apply starts before its plan has been read and announced.
	PlanUnread bool   `json:"unread,omitempty"`
	StateOut   string `json:"state_out,omitempty"`
	// Protect lists the state files and folders to make private after the apply.
	Protect []string `json:"protect,omitempty"`
}

// stepRecord describes one start of the engine.
type stepRecord struct {
	Name    engine.Step `json:"name"`
	Number  int         `json:"number"`
	Started time.Time   `json:"started"`
	// Working is when the engine first did something that needs the state's lock.
	Working  time.Time `json:"working,omitzero"`
	Unlocked bool      `json:"unlocked,omitempty"`
	// Hosted says that the host was serving providers to the engine, or had a minimal refresh to check.
	Hosted bool `json:"hosted,omitempty"`
	// PlanShown says that a plan step has shown the changes already.
	PlanShown bool `json:"announced,omitempty"`
}

// dir is the step's own folder in the run's private one.
func (s stepRecord) dir(private string) string {
	return filepath.Join(private, fmt.Sprint("step-", s.Number))
}

// The checkpoint is in a journal's private folder while the run lasts. What a repair needs of it is kept afterwards.
const (
	liveCheckpoint = "private/memo.json"
	keptCheckpoint = "memo.json"
)

// readCheckpoint reports whether the journal has a whole one of that name.
func readCheckpoint(j *journal.Journal, name string) (c checkpoint, found bool) {
	found = json.Unmarshal(j.Load(name), &c) == nil && c.Engine != nil
	return c, found
}

// keepFor keeps the way to the state, without the run's secrets, if a later
// attach or a repair of these errors will need it.
func (c checkpoint) keepFor(errs diags.Causes, j *journal.Journal) error {
	lostState := errs.StateNotSaved != nil && c.Step.Name == engine.Apply // and was not just refused over another's
	if len(c.Digests) == 0 && errs.EngineKilled == nil && !lostState {
		return nil
	}
	kept := checkpoint{Engine: c.Engine, stateLocation: c.stateLocation, Step: c.Step, outputDigests: c.outputDigests}
	if errs.EngineKilled == nil && !lostState && c.Standalone != nil { // only a repair is worth keeping credentials for
		kept.Standalone = jsontree.Marshal(engine.WithoutCredentials(c.Standalone))
	}
	return j.Store(keptCheckpoint, jsontree.Marshal(kept))
}

// resume returns a driver that carries on from a checkpoint.
func (s *session) resume(c checkpoint) *driver {
	s.checkpoint = c
	s.showSensitive = c.ShowSensitive
	s.noise = c.Noise
	s.record.Engine = c.Engine
	s.record.Secrets.Add(c.Secrets...)
	s.record.Secrets.SetSalt(c.MaskSalt)
	if c.Origins != nil {
		s.record.Origins = c.Origins
	}
	snapshot := project.Open(s.host.Folder).Snapshot(c.Engine.IsOpenTofu())
	s.record.SetOrdinary(snapshot.ClearText)
	return s.drive(prepared{Commands: engine.Commands{Engine: c.Engine, VarFiles: c.VarFiles}, project: snapshot, stateLocation: c.stateLocation})
}
