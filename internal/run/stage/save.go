package stage

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/prepare"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// noteFor gives what a saved plan must carry for tfrun to apply it rightly.
func noteFor(p prepare.Prepared, statePath string) planfile.Note {
	note := planfile.Note{Engine: p.Engine.Name, Space: p.Space, StatePath: statePath, Secrets: slices.Sorted(maps.Keys(p.Variables.Secret))}
	if !p.Backend.Remote() { // a service maps the names of workspaces itself
		note.Workspace = p.Backend.Workspace
	}
	if p.Backend.StatePath == "" && !p.Backend.Remote() { // a local state moves with its checkout
		note.State = p.Backend.State.Digest()
	}
	declared := p.Project.Root.Variables
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if declared[name].Ephemeral && p.Variables.Has(name) {
			note.Ephemeral = append(note.Ephemeral, name)
		}
	}
	return note
}

// save writes the plan where the user wants it, if anywhere, and returns that path.
func (p Planner) save(ended *step.Ended, planned Planned) (string, error) {
	out := ended.Checkpoint.Out
	if out == "" {
		return "", nil
	}
	path := files.Resolve(ended.Folder.Project.Dir, out)
	if info, err := os.Stat(path); ended.Adopted && err == nil && info.ModTime().After(ended.Checkpoint.Step.Started) {
		p.Record.Warn("The plan was not saved again", out+" has been written since this run made its plan.")
		return "", nil
	}
	file, err := planned.File.Read()
	var content []byte
	if err == nil {
		content, err = file.Annotate(completeNote(ended, planned, file.Encrypted))
	}
	if err == nil {
		err = ended.Folder.Project.Bounds.IfEntered(path).Replace(path, content, 0o600)
	}
	if err != nil {
		return "", report.InvalidArguments("Cannot save the plan", "Writing %s failed: %s.", out, err)
	}
	return out, nil
}

// completeNote adds to the run's note what the plan has shown: the files that it was made with, and what it left unread.
func completeNote(ended *step.Ended, planned Planned, encrypted bool) planfile.Note {
	note := ended.Checkpoint.Note
	note.Unchecked = planned.Unchecked
	if encrypted { // the note is not, and a digest would let a reader test guesses at a file of the user's
		planned.Plan = nil
	}
	if !ended.Adopted { // or else they may have changed since
		note.Files = planned.files()
	}
	return note
}

// files reads those that an apply of the plan may take: its fetched modules, and what its changes and its provisioners
// name. A plan holds only its configuration. Its apply takes the rest, such as a script, from the folder as it then is.
func (p Planned) files() code.Digests {
	snapshot, plan := p.Folder.Project, p.Plan
	paths := code.FetchedModules(snapshot)
	if plan == nil || !plan.HasChanges() {
		return code.Of(snapshot.Folder, paths)
	}
	var texts []string
	for _, change := range plan.Changes {
		var attributes map[string]any
		after, _ := change.After.Reveal()
		text, _ := after.MarshalJSON()
		_ = jsontree.Decode(text, &attributes) // what is deleted has none
		delete(attributes, engine.WrittenPath(change.Type))
		texts = append(texts, jsontree.Leaves(attributes)...)
	}
	texts = slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(text, "*") })
	return code.Of(snapshot.Folder, slices.Concat(paths, code.Existing(snapshot.Dir, texts), code.NamedByProvisioners(snapshot)))
}
