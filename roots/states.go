package roots

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/project/static"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
)

// location is where a state is, as far as its settings tell.
type location struct {
	// id is zero if they do not tell it all.
	id backend.StateID
	// kind is the backend's type, and places are those that the state may have. Each may have unknown parts.
	kind   string
	places []string
}

func locateState(kind string, settings static.Settings, folder backend.Folder) location {
	values := map[string]any{}
	for name, value := range settings {
		values[name] = value
	}
	if id := backend.Identify(kind, values, folder); id.Known() {
		return location{id: id, kind: id.Type, places: []string{id.Place}}
	}
	given := engine.StateSettings{Values: settings, Workspace: cmp.Or(folder.Workspace, backend.DefaultWorkspace), Dir: folder.Dir, Env: folder.Env}
	found := location{kind: kind, places: engine.SketchState(kind, given)}
	if engine.RunsRemotely(kind) {
		found.kind = engine.RemoteBackend
	}
	return found
}

// mayBe reports whether the two may turn out to be one place.
func (l location) mayBe(other location) bool {
	return mayMeet(l.kind, other.kind) && slices.ContainsFunc(l.places, func(place string) bool {
		return slices.ContainsFunc(other.places, func(theirs string) bool { return mayMeet(place, theirs) })
	})
}

// mayMeet reports whether two texts with unknown parts may be equal.
func mayMeet(a, b string) bool {
	if !strings.Contains(b, static.Unknown) {
		return static.Fits(a, b)
	}
	if !strings.Contains(a, static.Unknown) {
		return static.Fits(b, a)
	}
	start := func(text string) string { return text[:strings.Index(text, static.Unknown)] }
	end := func(text string) string { return text[strings.LastIndex(text, static.Unknown)+1:] }
	return (strings.HasPrefix(start(a), start(b)) || strings.HasPrefix(start(b), start(a))) && (strings.HasSuffix(end(a), end(b)) || strings.HasSuffix(end(b), end(a)))
}

// rootModule is the reading that has a root's .tofu files, if there are any.
func (e *entry) rootModule() *config.Module { return e.folder.Readings[len(e.folder.Readings)-1] }

func (e *entry) backendType() string {
	if block := e.rootModule().Backend; block != nil {
		return block.Type
	}
	return engine.LocalBackend
}

// stateOf locates a root's state.
func (ev *evaluator) stateOf(e *entry) location {
	if e.state.kind != "" {
		return e.state
	}
	e.state = ev.locateWith(e, static.Settings{})
	if e.state.id.Known() || e.Variant != "" {
		return e.state
	}
	// An earlier init may have been given the rest.
	if record := project.Open(ev.folderOf(e)).BackendRecord(); record.Type == e.backendType() {
		e.state = ev.locateWith(e, settingsIn(record.Config))
	}
	return e.state
}

// locateWith adds a root's own settings to the others.
func (ev *evaluator) locateWith(e *entry, settings static.Settings) location {
	if e.rootModule().Backend != nil {
		readings := ev.evaluate(e)
		given, _ := inputs.ReadBackendConfig(nil, e.Dir, slices.Concat(ev.query.BackendConfig, e.BackendConfig)) // the run reports mistakes
		maps.Copy(settings, readings[len(readings)-1].BackendSettings())
		maps.Copy(settings, settingsIn(given.Settings()))
	}
	return locateState(e.backendType(), settings, backend.Folder{Dir: e.Dir, Env: e.Environ(ev.query.Env), Workspace: ev.workspaceOf(e)})
}

func settingsIn(object []byte) static.Settings {
	settings := static.Settings{}
	var value ctyjson.SimpleJSONValue
	if value.UnmarshalJSON(object) == nil {
		settings.AddValue("", value.Value)
	}
	return settings
}

// owners holds the roots by their states, without the server, which settings often leave out.
type owners map[backend.StateID][]*entry

func (o owners) of(id backend.StateID) []*entry {
	if !id.Known() {
		return nil
	}
	at := o[backend.StateID{Type: id.Type, Place: id.Place}]
	return slices.DeleteFunc(slices.Clone(at), func(e *entry) bool { return !e.state.id.MayBe(id) })
}

// locateStates finds the state of every root.
func (r *repository) locateStates() owners {
	found := owners{}
	for _, e := range r.entries {
		id := r.evaluator.stateOf(e).id
		if id.Known() && id.Type != engine.LocalBackend { // whose path differs from checkout to checkout
			e.State = cmp.Or(e.State, id.String())
		}
		id.Server = ""
		found[id] = append(found[id], e)
	}
	return found
}

// checkApart refuses the selected roots that have another root's state. Each would destroy what the other has built.
func (r *repository) checkApart(selected []*entry) (problems diags.Diagnostics) {
	told := map[*entry]bool{}
	for _, e := range selected {
		var names []string
		for _, other := range r.owners.of(e.state.id) {
			if !told[other] {
				names = append(names, other.Name)
			}
			told[other] = true
		}
		if len(names) > 1 {
			problems.AddError(SameState(names, e.state.id))
		}
	}
	return problems
}

// SameState is the refusal of roots that have one state.
func SameState(names []string, id backend.StateID) error {
	return diags.Failure(&diags.InvalidConfigError{}, fmt.Sprintf("%d roots have the same state", len(names)), fmt.Sprintf(
		"%s all lead to %s, so each would destroy the others' objects. Nothing was run. "+
			`Give each a place of its own in its backend block, or a "workspace" or a "backend_config" in its tfrun.json.`, verdicttext.SomeOf(names), id))
}
