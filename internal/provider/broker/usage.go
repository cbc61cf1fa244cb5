package broker

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// maxPlanMember bounds what is unpacked from a plan. Past it, the whole schema is served.
const maxPlanMember = 1 << 30

// names is a set that holds at least the name of every type in use.
type names map[string]bool

// addWords adds every word of a text. A type cannot be used without being
// named, so this finds it in import, moved and removed blocks, and in any block
// that an engine adds later. A word that only looks like a type costs a few kilobytes.
func (n names) addWords(text []byte) {
	for word := range bytes.FieldsFuncSeq(text, func(r rune) bool { return !inWord(r) }) {
		if !n[string(word)] {
			n[string(word)] = true
		}
	}
}

func inWord(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-' || r >= 0x80
}

// addState adds the types in a state. Here words would not do: a value that a
// refresh brings in could pass for a type that was missed.
func (n names) addState(text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	var state struct {
		Version   int
		Resources []struct{ Type string }
	}
	if err := json.Unmarshal(text, &state); err != nil || state.Version != 4 {
		return errors.New("the state is encrypted or in another format")
	}
	for _, r := range state.Resources {
		n[r.Type] = true
	}
	return nil
}

// addCurrentState adds the types in the state that the step will read.
func (n names) addCurrentState(ctx context.Context, req Request) error {
	if req.StateFile != "" {
		path := files.Resolve(req.Project.Dir, req.StateFile)
		text, err := req.Project.Bounds.IfEntered(path).ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && n.addState(text) == nil {
			return nil
		}
	}
	if req.ReadState == nil {
		return errors.New("the state cannot be read")
	}
	text, err := req.ReadState(ctx)
	if err != nil {
		return err
	}
	return n.addState(text)
}

// addPlan adds the types in a saved plan's own configuration and states.
func (n names) addPlan(plan *planfile.Lazy) error {
	if plan == nil {
		return errors.New("no plan is saved")
	}
	saved, err := plan.Read()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(bytes.NewReader(saved.Content), int64(len(saved.Content)))
	if err != nil {
		return err
	}
	var states, sources int
	for _, file := range archive.File {
		isState, isSource := file.Name == "tfstate" || file.Name == "tfstate-prev", strings.HasPrefix(file.Name, "tfconfig/m-")
		if !isState && !isSource {
			continue
		}
		text, err := unpack(file)
		switch {
		case err != nil:
		case isState:
			states++
			err = n.addState(text)
		default:
			sources++
			n.addWords(text)
		}
		if err != nil {
			return err
		}
	}
	if states != 2 || sources == 0 {
		return errors.New("the plan is in another format")
	}
	return nil
}

func unpack(file *zip.File) ([]byte, error) {
	if file.UncompressedSize64 > maxPlanMember {
		return nil, errors.New("the plan is too large")
	}
	r, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// usage is what a step needs of its providers' schemas.
type usage struct {
	// names is nil when the step may need any type.
	names names
	// blocks holds the configuration's blocks by provider address.
	blocks map[string][]*config.Resource
}

func findUsage(ctx context.Context, req Request, locks []config.Locked) (usage, error) {
	u := usage{names: names{}}
	switch {
	case req.Step == engine.State:
		return usage{}, nil
	case req.Plan != nil && req.Step != engine.Plan:
		err := u.names.addPlan(req.Plan)
		switch {
		case req.Step != engine.Apply && err != nil:
			return usage{}, nil
		case err != nil:
			return u, errors.New("the plan cannot be read")
		}
		return u, nil
	case req.Step == engine.Apply:
		return u, errors.New("there is no saved plan to tell which types the apply needs")
	}
	tree := req.Project
	if tree.RootMistakes.HasErrors() || tree.ModuleMistakes.HasErrors() {
		return u, errors.New("the configuration cannot be read")
	}
	if len(tree.Uninstalled) > 0 {
		return u, fmt.Errorf("module %s is not installed", tree.Uninstalled[0])
	}
	if err := checkConstraints(tree, locks); err != nil {
		return u, err
	}
	u.blocks = map[string][]*config.Resource{}
	for _, m := range tree.Modules {
		for _, file := range m.Files {
			u.names.addWords(file.Bytes)
		}
		for _, r := range m.Resources {
			address := m.ProviderAddress(r.Provider, tree.OpenTofu)
			u.names[r.Type] = true
			u.blocks[address] = append(u.blocks[address], r)
		}
	}
	// Validate checks the modules that tests call, and every other step reads the state.
	complete := !tree.HasTestModules
	if req.Step != engine.Validate {
		complete = u.names.addCurrentState(ctx, req) == nil
	}
	if !complete {
		u.names = nil
	}
	return u, nil
}

// needsWhole reports whether the provider's schema must go uncut. A mistyped
// type is one reason: the engine's advice on it comes from the list of all types.
func (u usage) needsWhole(address string, s *schema) bool {
	checked := map[[2]string]bool{}
	for _, r := range u.blocks[address] {
		key := [2]string{r.Block, r.Type}
		if !checked[key] && !s.has(r.Block, r.Type) {
			return true
		}
		checked[key] = true
	}
	return u.names == nil
}

// checkConstraints does another check that the engine skips for a reattached provider.
func checkConstraints(snapshot *project.Snapshot, locks []config.Locked) error {
	wanted := snapshot.Providers(snapshot.OpenTofu)
	for _, lock := range locks {
		for _, constraint := range wanted[lock.Address] {
			if !engine.AllowsProvider(constraint, lock.Version) {
				return fmt.Errorf("the configuration does not allow %s %s, which the lock file selects", lock.Address, lock.Version)
			}
		}
	}
	return nil
}
