package bundle

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// withoutCredentials takes the backend's credentials out of the plan's settings, and out of its copy of the backend block.
func withoutCredentials(plan *planfile.File) (stripped *planfile.File, withheld, credentials []string, err error) {
	settings, settingsErr := plan.BackendConfig()
	sources, sourcesErr := plan.AllSources()
	if err := cmp.Or(settingsErr, sourcesErr); err != nil {
		return nil, nil, nil, err
	}
	changed, credentials := engine.Withhold(settings)
	stripped, err = plan.WithBackendSettings(changed)
	if err != nil {
		return nil, nil, nil, err
	}
	sources = slices.DeleteFunc(sources, func(s planfile.Source) bool { return s.Module != "" })
	for i, source := range sources {
		sources[i].Text = withoutBackendCredentials(source)
	}
	return stripped.WithSources(sources), slices.Sorted(maps.Keys(changed)), credentials, nil
}

// withoutBackendCredentials sets each setting that holds one to null.
func withoutBackendCredentials(source planfile.Source) []byte {
	module := config.Parse(map[string][]byte{source.Path: source.Text})
	if module.Backend == nil {
		return source.Text
	}
	changed, _ := engine.Withhold(module.BackendSettings())
	attributes, _ := module.Backend.Body.JustAttributes() // it complains of nested blocks, and gives the attributes
	var splices []textfile.Splice
	for name, attribute := range attributes {
		if _, holdsOne := changed[name]; holdsOne {
			place := attribute.Expr.Range()
			splices = append(splices, textfile.Splice{Start: place.Start.Byte, End: place.End.Byte, Text: "null"})
		}
	}
	return textfile.Spliced(source.Text, splices)
}

// shortestCredential keeps a password such as "postgres" from being found by chance.
const shortestCredential = 10

// checkNoneHeld refuses a plan that has a credential in some other place, from which it cannot be taken.
func checkNoneHeld(credentials []string, plan *planfile.File, m manifest, entries map[string][]byte) error {
	credentials = slices.DeleteFunc(credentials, func(text string) bool { return len(text) < shortestCredential })
	if len(credentials) == 0 {
		return nil
	}
	holdsOne := func(content []byte) bool {
		return slices.ContainsFunc(credentials, func(text string) bool {
			return bytes.Contains(content, []byte(text)) || bytes.Contains(content, bytes.Trim(jsontree.Marshal(text), `"`))
		})
	}
	for _, f := range slices.Concat(m.Files, m.Modules) {
		if holdsOne(entries[contentEntry(f.Digest)]) {
			return fmt.Errorf("%s holds a credential of the backend", f.Path)
		}
	}
	for _, name := range plan.EntryNames() {
		if content, err := plan.Entry(name, planfile.MaxSize); err != nil || holdsOne(content) {
			return cmp.Or(err, errors.New("a variable, a value or the state holds a credential of the backend; an ephemeral variable or the environment would keep it out"))
		}
	}
	return nil
}
