package roots

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/refs"
	"github.com/tfrun-sdk/tfrun/internal/project/static"
	"github.com/tfrun-sdk/tfrun/internal/report/verdicttext"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// Unplaced is a terraform_remote_state block whose settings do not tell which state it reads.
type Unplaced struct {
	// Root has the block, at Address.
	Root    string `json:"root"`
	Address string `json:"address"`
	// Place is what is known of the state, with * for the rest.
	Place string `json:"place"`
	// Candidates names the roots that it may read, and that Root does not follow.
	Candidates []string `json:"candidates"`
}

// read is one instance of a terraform_remote_state block.
type read struct {
	static.RemoteState
	at location
}

// statesReadBy lists the instances in a root's modules, as either engine reads them.
func (ev *evaluator) statesReadBy(e *entry) (found []read) {
	mayHaveAny := func(tree *config.Tree) bool { return slices.ContainsFunc(tree.Modules, static.HasRemoteStates) }
	if !slices.ContainsFunc(ev.tree.Configurations(e.folder), mayHaveAny) {
		return nil
	}
	byAddress := map[string]read{}
	for _, reading := range ev.evaluate(e) { // OpenTofu's is the later
		for _, state := range reading.RemoteStates() {
			byAddress[state.Address] = read{state, ev.locateRead(e, state.Settings)}
		}
	}
	for _, address := range sortedKeys(byAddress) {
		found = append(found, byAddress[address])
	}
	return found
}

func (ev *evaluator) locateRead(e *entry, arguments static.Settings) location {
	if arguments["config"] == static.Unknown {
		return location{kind: arguments["backend"], places: []string{static.Unknown}}
	}
	settings := static.Settings{}
	for name, value := range arguments {
		if name, inConfig := strings.CutPrefix(name, "config."); inConfig {
			settings[name] = value
		}
	}
	return locateState(arguments["backend"], settings, backend.Folder{Dir: e.Dir, Env: e.Environ(ev.query.Env), Workspace: arguments["workspace"]})
}

// linkRemoteStates finds the root that each terraform_remote_state block reads.
func (r *repository) linkRemoteStates() {
	for _, e := range r.entries {
		reads := r.evaluator.statesReadBy(e)
		for _, read := range reads {
			if found := r.owners.of(read.at.id); len(found) == 1 {
				r.addRemoteState(e, found[0], read, reads)
			} else if candidates := r.candidatesFor(e, read.at); candidates != nil {
				e.unplaced = append(e.unplaced, unplaced{read, candidates})
			}
		}
	}
	// A root of whose state nothing is known fits every block, so those that fit for a reason go first.
	r.followOnlyCandidates(func(candidate *entry) bool { return candidate.state.id.Known() })
	r.followOnlyCandidates(func(*entry) bool { return true })
}

// followOnlyCandidates puts a root after each that is the only one, of those that count, that one of its blocks may read.
func (r *repository) followOnlyCandidates(counts func(candidate *entry) bool) {
	for _, e := range r.entries {
		for _, read := range e.unplaced {
			left := slices.DeleteFunc(slices.Clone(read.candidates), func(other *entry) bool { return !counts(other) })
			if len(left) == 1 && !e.isIndependentOf(left[0]) && !r.follows(left[0], e) && !slices.Contains(e.Dependencies(), left[0].Name) {
				e.DependsOn = append(e.DependsOn, left[0].Name)
			}
		}
	}
}

type unplaced struct {
	read
	candidates []*entry
}

// candidatesFor lists the other roots whose states may be at the location. Of a folder's variants, the one with e's own name stands for all.
func (r *repository) candidatesFor(e *entry, at location) []*entry {
	among := r.entries
	if at.id.Known() {
		among = append(r.owners.of(at.id), r.owners[backend.StateID{}]...)
	}
	var found []*entry
	for _, other := range among {
		hasNamesake := other.Variant != e.Variant && slices.ContainsFunc(r.byDir[other.Dir], func(v *entry) bool { return v.Variant == e.Variant && at.mayBe(v.state) })
		if other != e && !hasNamesake && at.mayBe(other.state) && !slices.Contains(e.independent, other.Name) {
			found = append(found, other)
		}
	}
	return found
}

// follows reports whether a root depends on another, at any distance.
func (r *repository) follows(e, other *entry) bool { return r.reached([]*entry{e})[other] }

// isIndependentOf reports whether the manifest names the other root, or a folder that holds it.
func (e *entry) isIndependentOf(other *entry) bool {
	return slices.Contains(e.independent, other.Name) || slices.ContainsFunc(e.independentDirs, func(dir string) bool { return files.Within(dir, other.Dir) })
}

func (r *repository) addRemoteState(e, owner *entry, it read, all []read) {
	if owner == e || slices.Contains(e.independent, owner.Name) {
		return
	}
	relative, _ := filepath.Rel(e.Dir, it.Module.Dir) // both are absolute
	state := RemoteState{
		Root: owner.Name, Module: filepath.ToSlash(relative), Name: it.Name,
		Address: strings.ReplaceAll(it.Address, static.Unknown, "*"), Outputs: r.evaluator.outputsUsed(it.Module, it.Name),
	}
	if slices.ContainsFunc(all, func(other read) bool {
		return other.Module == it.Module && other.Name == it.Name && other.at.id != it.at.id
	}) {
		state.Settings = placeSettings(it.Settings)
	}
	e.RemoteStates = append(e.RemoteStates, state)
}

// placeSettings picks the arguments of a terraform_remote_state block that tell where its state is. A secret one is empty.
func placeSettings(arguments static.Settings) map[string]string {
	picked := map[string]string{}
	for name, value := range arguments {
		setting, inConfig := strings.CutPrefix(name, "config.")
		switch {
		case inConfig && !engine.IsPlaceSetting(arguments["backend"], setting) || value == "":
		case inConfig && backend.IsCredential(setting, value):
			picked[name] = ""
		default:
			picked[name] = value
		}
	}
	return picked
}

// unplacedIn lists the blocks of the roots that may read a root which they are not ordered with.
func (r *repository) unplacedIn(entries []*entry) (found []Unplaced) {
	for _, e := range entries {
		if e.unplaced == nil {
			continue
		}
		before := r.reached([]*entry{e})
		for _, read := range e.unplaced {
			var names []string
			for _, other := range read.candidates {
				if !before[other] && !e.isIndependentOf(other) && !r.follows(other, e) {
					names = append(names, other.Name)
				}
			}
			if starred := strings.NewReplacer(static.Unknown, "*"); names != nil {
				place := read.at.kind + " " + read.at.places[len(read.at.places)-1]
				found = append(found, Unplaced{Root: e.Name, Address: starred.Replace(read.Address), Place: starred.Replace(place), Candidates: names})
			}
		}
	}
	return found
}

func warnOfUnplaced(unplaced []Unplaced) (problems diags.Diagnostics) {
	var names []string
	for _, block := range unplaced {
		names = append(names, block.Root)
	}
	if names != nil {
		problems.Warn("Cannot tell whose state a root reads", fmt.Sprintf(
			"This is so in %s. `tfrun all list` shows the blocks. List the roots that they read under \"depends_on\" in tfrun.json, and the others, or their folder, under \"independent_of\".",
			verdicttext.SomeOf(slices.Compact(names))))
	}
	return problems
}

// Reads returns the terraform_remote_state blocks that a root's plan has shown to read other
// roots, and that its RemoteStates lack, such as those in a module that had not been fetched.
// It is safe for concurrent use.
func (s Selection) Reads(root Root, env []string, plan *plans.Plan) (missed []RemoteState) {
	r := s.repository
	if r == nil {
		return nil
	}
	e := r.byName[root.Name]
	tree := sync.OnceValue(func() *config.Tree {
		tree, _ := config.LoadTree(e.Dir, project.Folder{Dir: e.Dir, Env: env}.DataDir(), true) // the engine has accepted it
		return tree
	})
	found := planjson.RemoteStates(plan.ShortDocument())
	for _, address := range sortedKeys(found) {
		arguments := settingsIn(found[address])
		maps.DeleteFunc(arguments, func(name, _ string) bool {
			return strings.HasPrefix(name, "outputs.") || strings.HasPrefix(name, "defaults.")
		})
		owners := r.owners.of(r.evaluator.locateRead(e, arguments).id)
		parsed, _ := state.ParseAddress(address) // it is the engine's
		if len(owners) != 1 || owners[0] == e || slices.Contains(e.independent, owners[0].Name) {
			continue
		}
		isIt := func(known RemoteState) bool { return known.Root == owners[0].Name && known.Name == parsed.Name }
		if slices.ContainsFunc(root.RemoteStates, isIt) {
			continue
		}
		read := RemoteState{Root: owners[0].Name, Name: parsed.Name, Address: address, Settings: placeSettings(arguments)}
		if module := tree().ByCall[refs.NodeOf(parsed).Call]; module != nil {
			relative, _ := filepath.Rel(e.Dir, files.Physical(module.Dir)) // both are absolute
			read.Module = filepath.ToSlash(relative)
			read.Outputs = refs.OutputsTaken(module)[parsed.Name]
		}
		read.Sensitive = owners[0].hasSecretOutput(read.Outputs)
		missed = append(missed, read)
	}
	return missed
}

// MayReadMore reports whether a root's plan may show [Selection.Reads].
func (s Selection) MayReadMore(root Root) bool {
	if s.repository == nil {
		return false
	}
	e := s.repository.byName[root.Name]
	return e.unplaced != nil || slices.ContainsFunc(s.repository.tree.Configurations(e.folder), func(tree *config.Tree) bool { return tree.NeedsFetching })
}
