package planfile

import (
	"encoding/json"
	"errors"
	"maps"
	"path"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// Source is one file of a plan's configuration.
type Source struct {
	// Module is the module's key, such as "a.b". Path is the file's name in the engine's diagnostics.
	Module, Path string
	Text         []byte
	entry        string
}

// AllSources returns the configuration of a readable plan.
func (f *File) AllSources() (sources []Source, err error) {
	var modules []struct{ Key, Dir string }
	if err := json.Unmarshal(f.ModuleManifest(), &modules); err != nil {
		return nil, err
	}
	dirs := map[string]string{}
	for _, module := range modules {
		dirs[module.Key] = module.Dir
	}
	for _, entry := range f.archive.File {
		rest, isSource := strings.CutPrefix(entry.Name, "tfconfig/m-")
		if !isSource {
			continue
		}
		key, name, _ := strings.Cut(rest, "/")
		text, err := f.Entry(entry.Name, maxSource)
		if err != nil {
			return nil, err
		}
		sources = append(sources, Source{key, path.Join(dirs[key], name), text, entry.Name})
	}
	return sources, nil
}

func entriesOf(sources []Source) map[string][]byte {
	entries := map[string][]byte{}
	for _, source := range sources {
		entries[source.entry] = source.Text
	}
	return entries
}

// WithSources returns the plan with other texts for these files.
func (f *File) WithSources(sources []Source) *File { return f.WithEntries(entriesOf(sources)) }

// Replay says how to make a plan that only writes a state to a file of its own.
type Replay struct {
	// StatePath takes the default workspace's state, and WorkspacesDir the others'. Neither has one yet.
	StatePath, WorkspacesDir string
	Sources                  []Source
	// Edit returns what a change is to be, and false to leave it out.
	Edit func(Change) (Change, bool)
}

// terraformActions is the field in which Terraform lists the actions to invoke.
const terraformActions protowire.Number = 30

// ForReplay returns such a plan, which is only to be written.
func (f *File) ForReplay(r Replay) (*File, error) {
	plan, planErr := f.Entry(changesEntry, MaxSize)
	prior, priorErr := f.PriorState()
	settings, settingsErr := msgpack.Marshal(map[string]string{"path": r.StatePath, "workspace_dir": r.WorkspacesDir})
	var state map[string]json.RawMessage
	if err := errors.Join(planErr, priorErr, settingsErr, json.Unmarshal(prior, &state)); err != nil {
		return nil, err
	}
	// The engine applies a plan to the state inside it, once it has found the backend's to have the same serial and lineage.
	maps.Copy(state, map[string]json.RawMessage{"serial": []byte("0"), "lineage": []byte(`""`)})

	backend := protofield.Replace(protofield.Value(plan, backendField), 1, []byte("local"))
	backend = protofield.Replace(backend, 2, protofield.Append(nil, 1, settings))
	edited := protofield.Append(protofield.Without(plan, changesField, backendField, terraformActions), backendField, backend)
	for _, message := range protofield.Values(plan, changesField) {
		if change, keep := r.Edit(readChange(message)); keep {
			edited = protofield.Append(edited, changesField, withChange(message, change))
		}
	}
	entries := entriesOf(r.Sources)
	entries[changesEntry] = edited
	entries[priorEntry] = jsontree.Marshal(state)
	return f.WithEntries(entries), nil
}
