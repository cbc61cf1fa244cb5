package stage

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/run/bundle"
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

// save writes the plan where the user wants it, if anywhere, and notes that in the conclusion.
func (p Planner) save(ended *step.Ended, planned Planned, end *report.Conclusion) error {
	goal := ended.Checkpoint.Goal
	if goal.Out+goal.Bundle == "" {
		return nil
	}
	file, err := planned.File.Read()
	if err == nil {
		file, err = file.Annotate(completeNote(ended, planned, file.Encrypted))
	}
	if err != nil {
		return report.InvalidArguments("Cannot save the plan", "The cause: %s.", err)
	}
	var whyNot error
	if goal.Bundle != "" && ended.Succeeded() {
		var packed *planfile.File
		packed, whyNot = p.pack(ended, file)
		if whyNot == nil {
			end.BundleFile, err = p.write(ended, goal.Bundle, packed)
		}
		if end.BundleFile != "" {
			end.BundleDigest = packed.BundleDigest
		}
	}
	switch {
	case err != nil:
		return err
	case goal.Out == end.BundleFile:
		end.PlanFile = goal.Out
	case goal.Out != "":
		end.PlanFile, err = p.write(ended, goal.Out, file)
	}
	if whyNot != nil && goal.Out != goal.Bundle {
		return cannotTravel(whyNot)
	} else if whyNot != nil {
		p.Record.Log("The plan is saved without its files, because %s.", whyNot)
	}
	return err
}

func cannotTravel(cause error) error {
	return report.InvalidArguments("The plan cannot be saved as a bundle", "Use -out, and apply it in a checkout. The cause: %s.", cause)
}

func (p Planner) pack(ended *step.Ended, file *planfile.File) (*planfile.File, error) {
	if ended.Adopted {
		return nil, errors.New("its host ended before the files were read")
	}
	packed, leftOut, err := bundle.Pack(bundle.Request{
		Plan: file, Project: ended.Folder.Current().Project, Began: ended.Checkpoint.Step.Started, Secrets: p.Record.Secrets,
		Path: filepath.Join(ended.Folder.Private, "bundle.tfplan"),
	})
	if err == nil && len(leftOut) > 0 {
		p.Record.Log("The bundle leaves out what may be credentials: %s. If the apply needs them, put them in its folder.", verdicttext.SomeOf(leftOut))
	}
	return packed, err
}

// write returns the path, unless the file is left as it is.
func (p Planner) write(ended *step.Ended, out string, file *planfile.File) (string, error) {
	path := files.Resolve(ended.Folder.Project.Dir, out)
	if info, err := os.Stat(path); ended.Adopted && err == nil && info.ModTime().After(ended.Checkpoint.Step.Started) {
		p.Record.Warn("The plan was not saved again", out+" has been written since this run made its plan.")
		return "", nil
	}
	if err := ended.Folder.Project.Bounds.IfEntered(path).ReplaceWith(path, 0o600, file.Write); err != nil {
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
