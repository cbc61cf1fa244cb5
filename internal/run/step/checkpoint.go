package step

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/provisioners"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// Checkpoint is what another host must know to finish a run, or to repair after
// it. One is written before each step. It is part of the journal's format.
type Checkpoint struct {
	Engine *engine.Engine `json:"engine"`
	Location
	Step Record `json:"step"`
	Goal
	// PlanFile is the private plan that the step writes or applies.
	PlanFile string `json:"plan_file,omitempty"`

	Secrets  []string          `json:"secrets,omitempty"`
	MaskSalt string            `json:"mask_salt,omitempty"`
	VarFiles []string          `json:"var_files,omitempty"`
	Origins  map[string]string `json:"origins,omitempty"`

	OutputDigests
}

// Goal is what remains to be done once a step has ended.
type Goal struct {
	Display
	// Out and Bundle are where the user wants the plan saved, with the Note.
	Out              string        `json:"out,omitempty"`
	Bundle           string        `json:"bundle,omitempty"`
	Note             planfile.Note `json:"note"`
	DetailedExitCode bool          `json:"detailed_exitcode,omitempty"`
	// PlanUnread says that the apply starts before its plan has been read and announced.
	PlanUnread bool   `json:"unread,omitempty"`
	StateOut   string `json:"state_out,omitempty"`
	// Protect lists the state files and folders to make private after the apply.
	Protect []string `json:"protect,omitempty"`
}

// Display is how the user wants a plan shown. It goes with the run, so that every view and a later attach agree.
type Display struct {
	ShowSensitive bool        `json:"show_sensitive,omitempty"`
	Noise         plans.Noise `json:"noise,omitzero"`
}

// Record describes one start of the engine.
type Record struct {
	Name    engine.Step `json:"name"`
	Number  int         `json:"number"`
	Started time.Time   `json:"started"`
	// Working is when the engine first did something that needs the state's lock.
	Working  time.Time `json:"working,omitzero"`
	Unlocked bool      `json:"unlocked,omitempty"`
	// Machine is the host name in the engine's lock, and Waits says that it was given time to wait for another's.
	Machine string `json:"machine,omitempty"`
	Waits   bool   `json:"waits,omitempty"`
	// Died is when the engine was last seen, if it ended without the chance to release its lock.
	Died time.Time `json:"died,omitzero"`
	// Unlogged says why an apply has no log of operations, and Logged that it has one.
	Unlogged string `json:"unlogged,omitempty"`
	Logged   bool   `json:"logged,omitempty"`
	// Hole says that the state may lack what an apply has done.
	Hole bool `json:"hole,omitempty"`
	// Added is what has been put into the configuration of an apply's plan.
	Added provisioners.Additions `json:"added,omitempty"`
	// Hosted says that the host was serving providers to the engine, or had a minimal refresh to check.
	Hosted bool `json:"hosted,omitempty"`
	// PlanShown says that a plan step has shown the changes already.
	PlanShown bool `json:"announced,omitempty"`
}

// dir is the step's own folder in the run's private one.
func (s Record) dir(private string) string {
	return filepath.Join(private, fmt.Sprint("step-", s.Number))
}

// The checkpoint is in a journal's private folder while the run lasts. What a repair needs of it is kept afterwards.
const (
	LiveCheckpoint = "private/memo.json"
	KeptCheckpoint = "memo.json"
)

// ReadCheckpoint reports whether the journal has a whole one of that name.
func ReadCheckpoint(j *journal.Journal, name string) (c Checkpoint, found bool) {
	found = json.Unmarshal(j.Load(name), &c) == nil && c.Engine != nil
	return c, found
}

// KeepFor keeps the way to the state, without the run's secrets, if a later attach
// will need it for the result's sensitive outputs, or a repair for its errors.
func (c Checkpoint) KeepFor(result views.Result, j *journal.Journal, dir string) error {
	kept := Checkpoint{Engine: c.Engine, Location: c.InFile(dir, c.StateOut), Step: c.Step, OutputDigests: digestOutputs(result.Outputs)}
	needsRepair := c.Step.Hole || !c.Step.Died.IsZero() || c.LostState(result)
	if len(kept.Digests) == 0 && !needsRepair {
		return nil
	}
	if !needsRepair && kept.Standalone != nil { // only a repair is worth keeping credentials for
		kept.Standalone = jsontree.Marshal(engine.WithoutCredentials(kept.Standalone))
	}
	if err := j.Store(KeptCheckpoint, jsontree.Marshal(kept)); err != nil || !c.Step.Hole {
		return err
	}
	return c.Step.keepHole(j)
}

// LostState reports whether the run's own state was not saved. One that was refused over another's has the same error.
func (c Checkpoint) LostState(result views.Result) bool {
	return result.Errors.StateNotSaved != nil && c.Step.Name == engine.Apply
}

// OutputDigests holds a keyed hash of each sensitive output, by which an attach
// can tell that the state still has this run's value. It is part of the checkpoint.
type OutputDigests struct {
	Digests map[string][]byte `json:"digests,omitempty"`
	Salt    string            `json:"salt,omitempty"`
}

func digestOutputs(outputs plans.Outputs) OutputDigests {
	o := OutputDigests{Digests: map[string][]byte{}, Salt: rand.Text()}
	for name, output := range outputs {
		if _, withheld := output.Value.Reveal(); output.Value.IsSensitive() && withheld == nil {
			o.Digests[name] = o.digest(output)
		}
	}
	return o
}

func (o OutputDigests) digest(output plans.Output) []byte {
	var tree any
	if value, err := output.Value.Reveal(); err == nil {
		_ = value.Decode(&tree)
	}
	mac := hmac.New(sha256.New, []byte(o.Salt))
	mac.Write(jsontree.Marshal(tree))
	return mac.Sum(nil)
}

// Restore returns a replayed result's outputs with the sensitive values, which a journal does not
// keep. One that the state no longer has with this run's value stays withheld.
func (o OutputDigests) Restore(replayed, stored plans.Outputs) plans.Outputs {
	outputs := maps.Clone(replayed)
	for name, digest := range o.Digests {
		if found, ok := stored[name]; ok && outputs != nil && hmac.Equal(digest, o.digest(found)) {
			found.Value = found.Value.Conceal(func(string) bool { return true })
			outputs[name] = found
		}
	}
	return outputs
}
