package all

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/roots"
	"github.com/tfrun-sdk/tfrun/state"
)

// checkApartAfterInit refuses roots with one state, among those whose settings did not tell their states beforehand.
func checkApartAfterInit(ctx context.Context, s *session) error {
	ids := maps.Clone(s.selection.States)
	var unplaced []*unit
	for _, u := range s.selected() {
		if ids[u.Name].Known() {
			continue
		}
		if _, err := (command.Prepare{Host: u.host, For: []string{"state", "pull"}, Backend: u.backend(), Vars: u.vars}).Run(ctx); err != nil {
			continue // its own run fails in the same way
		}
		found, _ := backend.FromConfig(backend.Folder{Dir: u.Dir, Env: u.host.Env, Workspace: u.host.Workspace}, arguments.Backend{}) // init has accepted it
		ids[u.Name] = found.State
		if !found.State.Known() { // tfrun does not know this kind of backend, so only other settings can be another state
			settings := engine.WithoutCredentials(jsontree.Marshal(found.Settings))
			ids[u.Name] = backend.StateID{Type: found.Type, Place: fmt.Sprintf("with the settings %.12s", digest([]any{settings, found.Workspace}))}
		}
		unplaced = append(unplaced, u)
	}
	for _, u := range unplaced {
		same := slices.DeleteFunc(sortedKeys(ids), func(name string) bool { return !ids[name].Known() || !ids[name].MayBe(ids[u.Name]) })
		if len(same) > 1 {
			return roots.SameState(same, ids[u.Name])
		}
	}
	return nil
}

// statesBeside gives the states whose objects may add to those of a root: the other
// selected roots', and those of the roots that depend on it. One that cannot be read is left out.
func statesBeside(ctx context.Context, s *session, u *unit) (states []*state.State) {
	for _, root := range slices.Concat(s.selection.Roots, s.selection.Others) {
		if root.Name == u.Name || root.ReadOnly && !slices.Contains(root.Dependencies(), u.Name) {
			continue
		}
		entry, _ := s.states.LoadOrStore(root.Name, &cached[*state.State]{})
		read, _ := entry.(*cached[*state.State]).get(func() (*state.State, error) {
			return newSetup(ctx, root, s.host, s.options.Vars, s.secret).state().Run(ctx)
		})
		states = append(states, read)
	}
	return states
}

// stateVersion stands for the version of the state that a plan was made on.
func stateVersion(ctx context.Context, root *setup, plan *plans.Plan) string {
	if plan.StateVersion != "" {
		return plan.StateVersion
	}
	text, err := root.state().Pull(ctx)
	if err != nil {
		return rand.Text() // which no other plan has
	}
	return planfile.VersionOfState(text)
}
