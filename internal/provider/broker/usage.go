package broker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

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
func (n names) addState(whole io.Reader) error {
	text, err := planfile.Thin(whole)
	if errors.Is(err, io.EOF) {
		return nil
	}
	var state struct {
		Version   int
		Resources []struct{ Type string }
	}
	if err != nil || json.Unmarshal(text, &state) != nil || state.Version != 4 {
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
		file, err := req.Project.Bounds.IfEntered(path).Open(path)
		if err == nil {
			err = errors.Join(n.addState(file), file.Close())
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) {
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
	return n.addState(bytes.NewReader(text))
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
	if !saved.Readable {
		return errors.New("the plan is in another format")
	}
	sources, sourcesErr := saved.AllSources()
	for _, source := range sources {
		n.addWords(source.Text)
	}
	prior, priorErr := saved.ThinPriorState()
	previous, previousErr := saved.ThinPreviousState()
	return errors.Join(sourcesErr, priorErr, previousErr, n.addState(bytes.NewReader(prior)), n.addState(bytes.NewReader(previous)))
}

// usage is what a step needs of its providers' schemas.
type usage struct {
	// Names is empty when the step may need any type.
	Names names
	// Blocks holds the configuration's blocks by provider address.
	Blocks map[string][]*config.Resource
	// Imported holds the words of an import's command line.
	Imported names
}

func findUsage(ctx context.Context, req Request, locks []config.Locked) (usage, error) {
	u := usage{Names: names{}, Imported: names{}}
	switch {
	case req.Plan != nil && req.Step != engine.Plan:
		err := u.Names.addPlan(req.Plan)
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
	if err := checkConfiguration(req, locks); err != nil || req.Use == engine.NeedsEveryType {
		return usage{}, err
	}
	tree := req.Project
	u.addConfiguration(tree)
	var complete bool
	switch {
	case req.Runs("validate") || req.Runs("test"): // which read the modules that tests call, and no state
		complete = tree.Tests != nil || !tree.HasTestModules
	default:
		complete = u.Names.addCurrentState(ctx, req) == nil
	}
	if req.Runs("validate") || req.Runs("query") {
		complete = complete && u.Names.addQueries(tree) == nil
	}
	if req.Runs("import") {
		u.Imported.addWords([]byte(strings.Join(req.Args, " ")))
	}
	if !complete {
		u.Names = nil
	}
	return u, nil
}

// checkConfiguration says why the broker cannot serve the folder as it is.
func checkConfiguration(req Request, locks []config.Locked) error {
	tree := req.Project
	switch {
	case tree.RootMistakes.HasErrors() || tree.ModuleMistakes.HasErrors():
		return errors.New("the configuration cannot be read")
	case len(tree.Uninstalled) > 0:
		return fmt.Errorf("module %s is not installed", tree.Uninstalled[0])
	case req.Runs("test") && slices.ContainsFunc(tree.Modules, runsLocalCommand):
		// An apply's plan is edited to prevent that, but a test has no plan.
		return errors.New("an engine that a local-exec provisioner starts would take the test's providers for its own")
	}
	return checkConstraints(tree, locks)
}

func runsLocalCommand(m *config.Module) bool {
	return slices.ContainsFunc(m.Blocks("resource", "type", "name"), func(resource *hcl.Block) bool {
		return slices.ContainsFunc(config.Blocks(resource.Body, "provisioner", "type"), func(p *hcl.Block) bool { return p.Labels[0] == "local-exec" })
	})
}

func (u *usage) addConfiguration(tree *project.Snapshot) {
	u.Blocks = map[string][]*config.Resource{}
	modules := tree.Modules
	if tree.Tests != nil {
		modules = append(slices.Clip(modules), tree.Tests)
	}
	for _, m := range modules {
		for _, file := range m.Files {
			u.Names.addWords(file.Bytes)
		}
		for _, r := range m.Resources {
			address := m.ProviderAddress(r.Provider, tree.OpenTofu)
			u.Names[r.Type] = true
			u.Blocks[address] = append(u.Blocks[address], r)
		}
	}
}

// addQueries adds the words of the root module's query files.
func (n names) addQueries(tree *project.Snapshot) error {
	found, _ := fs.Glob(os.DirFS(tree.Dir), engine.QueryFiles) // the pattern is well formed
	for _, name := range found {
		text, err := textfile.ReadWithin(tree.Bounds, filepath.Join(tree.Dir, name))
		if err != nil {
			return err
		}
		n.addWords(text)
	}
	return nil
}

// smallSchema is a number of types that costs the engine next to nothing.
const smallSchema = 200

// typesOf gives the names to serve of a provider's schema, or nil if it must go uncut. A
// mistyped type is one reason: the engine's advice on it comes from the list of all types.
func (u usage) typesOf(address string, s *schema) names {
	checked := map[[2]string]bool{}
	for _, r := range u.Blocks[address] {
		key := [2]string{r.Block, r.Type}
		if !checked[key] && !s.has(r.Block, r.Type) {
			return nil
		}
		checked[key] = true
	}
	switch {
	case len(u.Names) == 0 || len(u.Imported) > 0 && len(s.main) <= smallSchema:
		return nil
	case len(u.Imported) == 0:
		return u.Names
	}
	// An import may bring the object's parts along, as a bucket does its policy.
	served, families := maps.Clone(u.Names), names{}
	for word := range u.Imported {
		families[familyOf(word)] = true
	}
	for _, e := range s.main {
		if families[familyOf(e.typeName)] {
			served[e.typeName] = true
		}
	}
	return served
}

// familyOf gives the first two words of a type's name, such as "aws_s3".
func familyOf(typeName string) string {
	words := strings.SplitN(typeName, "_", 3)
	return strings.Join(words[:min(len(words), 2)], "_")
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
