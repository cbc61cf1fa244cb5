package stage

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

// Copy puts a saved plan in the private folder, so that what is approved is what is applied.
func Copy(folder step.Folder, file *planfile.File) (Planned, error) {
	copied, err := file.CopyTo(filepath.Join(folder.Private, "saved.tfplan"))
	if err != nil {
		return Planned{}, report.InvalidArguments("Cannot read the saved plan", "The cause: %s.", err)
	}
	return Planned{Folder: folder, File: copied}, nil
}

// WithCredentials returns the plan with the credentials that the run has for its backend.
func WithCredentials(file *planfile.File, b backend.Backend) (*planfile.File, error) {
	if !b.Renewed || !file.Readable {
		return file, nil
	}
	return file.WithBackendSettings(b.Settings.Access(b.Type))
}

// ReadSaved reads a plan that an earlier run saved, and learns its secrets and its values. For an
// apply it refuses a value other than the plan's, which some engines would pass over.
func (r Reader) ReadSaved(ctx context.Context, planned Planned, given *inputs.Variables, toApply bool) (Planned, error) {
	file, err := planned.File.Read()
	if err != nil {
		return planned, err
	}
	slim := r.slim(planned)
	document, err := r.document(ctx, planned, slim.forJSON)
	if err != nil {
		return planned, err
	}
	values, err := planjson.Variables(document.text)
	if err != nil {
		return planned, err
	}
	repeated := map[string]json.RawMessage{}
	var problems diags.Diagnostics
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name].Value
		if values[name].Sensitive || slices.Contains(file.Note.Secrets, name) {
			r.Record.Secrets.AddJSON(value)
		} else {
			r.Record.AddOrdinary(value)
		}
		switch declared := planned.Folder.Project.Root.Variables[name]; {
		case slices.Contains(file.Ephemeral, name) || declared != nil && declared.Ephemeral:
		case toApply && given.Contradicts(name, value):
			problems.Fail(&diags.InvalidArgumentsError{}, "Cannot set variables with a saved plan",
				fmt.Sprintf("A saved plan holds the values that it was made with, and has another for %q, which is not ephemeral. Leave it out, or plan again with the new value.", name))
		case declared != nil && given.Ambient[name] && !given.Given[name] && planned.Folder.Engine.Has(engine.ComparesAmbientVariables):
			// The folder would now set it by itself, and the engine would refuse the plan over a difference.
			repeated[name] = value
		}
	}
	if err := problems.Err(); err != nil {
		return planned, err
	}
	planned.Folder.VarFiles, err = r.Record.WritePrivate(given.Files.WithValues(repeated), planned.Folder.Private, "vars")
	if err != nil {
		return planned, err
	}
	return r.announce(ctx, planned, document, r.newDiff(planned, slim.forDiff), true)
}
