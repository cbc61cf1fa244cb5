package moves

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/project/manifest"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

// A folder's files serve all of its workspaces and variants, so blocks that are right for one state reach the others too.

// environment is another state that the rehearsed folder serves.
type environment struct {
	name string
	// host and args plan it. They are zero unless canPlan, which says that its variables are known.
	host    command.Host
	args    Args
	canPlan bool
}

// listingsOf gives a folder's variants by their names. Those that are its workspaces are among them only if they are given.
func listingsOf(dir string, workspaces []string) map[string]manifest.Listing {
	m, _ := manifest.Of(dir, nil) // the run reports mistakes
	listings := m.Listings(workspaces)
	delete(listings, "")
	return listings
}

func variantsOf(dir string) []string { return slices.Sorted(maps.Keys(listingsOf(dir, nil))) }

// otherWorkspaces lists the backend's, but for the rehearsed one and for an empty default one.
func (r *rehearsal) otherWorkspaces(ctx context.Context) ([]string, error) {
	root := r.root()
	if r.workspaces != nil || r.args.StatePath != "" || root.Backend != nil && root.Backend.Type == "http" {
		return r.workspaces, nil
	}
	settings := arguments.Backend{Config: r.args.BackendConfig}
	listed, err := command.Workspaces{Host: r.host, Backend: settings, Vars: r.args.Vars}.Run(ctx)
	if err != nil && root.Backend != nil && engine.RunsRemotely(root.Backend.Type) {
		return nil, nil // it names one workspace
	}
	r.workspaces = slices.DeleteFunc(append([]string{}, listed.Names...), func(name string) bool {
		if name != engine.DefaultWorkspace || name == r.workspace {
			return name == r.workspace
		}
		inDefault := r.host
		inDefault.Workspace = name
		current, err := command.State{Host: inDefault, Backend: settings, Vars: r.args.Vars}.Run(ctx)
		return err == nil && len(current.Instances()) == 0
	})
	return r.workspaces, err
}

func (r *rehearsal) otherEnvironments(ctx context.Context) (found []environment, err error) {
	workspaces, err := r.otherWorkspaces(ctx)
	variants := listingsOf(r.dir, workspaces)
	covered := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(variants)) {
		settings := variants[name]
		covered[settings.Workspace] = true
		isOwn := name == r.args.Variant || r.args.Variant == "" && (settings.Workspace == r.workspace || filepath.Base(engine.DataDir(environ.Or(r.real.Env))) == name)
		if host := r.given; !isOwn {
			host.Workspace = ""
			host.Env = environ.Or(host.Env).Without(func(name string) bool { return name == engine.EnvWorkspace || name == engine.EnvDataDir })
			found = append(found, environment{name: "the variant " + name, host: host, args: Args{Variant: name, NoRefresh: true}, canPlan: true})
		}
	}
	for _, name := range workspaces {
		if host := r.real; !covered[name] {
			host.Workspace = name
			args := Args{BackendConfig: r.args.BackendConfig, NoRefresh: true}
			found = append(found, environment{name: "the workspace " + name, host: host, args: args, canPlan: len(r.args.Vars)+len(host.Vars) == 0 && len(variants) == 0})
		}
	}
	// A backend file such as env/prod.hcl has its like for each other environment.
	for _, entry := range r.args.BackendConfig {
		entries, _ := os.ReadDir(filepath.Dir(files.Resolve(r.dir, entry)))
		for _, other := range entries {
			name := other.Name()
			isLike := filepath.Ext(name) == filepath.Ext(entry) && name != filepath.Base(entry) && !strings.HasPrefix(name, ".") && !config.IsTestFile(name)
			if isLike && !strings.Contains(entry, "=") && len(variants) == 0 && setsBackend(files.Resolve(r.dir, entry), name) {
				found = append(found, environment{name: "the state of " + filepath.Join(filepath.Dir(entry), name)})
			}
		}
	}
	return found, err
}

// setsBackend reports whether a file beside a backend's gives the same settings other values.
func setsBackend(path, otherName string) bool {
	settingsIn := func(name string) (settings map[string]any) {
		read, _ := inputs.ReadBackendConfig(nil, filepath.Dir(path), arguments.BackendConfig{name}) // one that cannot be read sets nothing
		_ = jsontree.Decode(read.Settings(), &settings)
		return settings
	}
	own := settingsIn(filepath.Base(path))
	for name, value := range settingsIn(otherName) {
		if own[name] != nil && !reflect.DeepEqual(own[name], value) {
			return true
		}
	}
	return false
}

// checkElsewhere refuses moved blocks that may be wrong in another of the folder's environments.
func (r *rehearsal) checkElsewhere(ctx context.Context, blocks []Move) error {
	if len(blocks) == 0 {
		return nil
	}
	others, err := r.otherEnvironments(ctx)
	if err != nil {
		return err
	}
	// What a block has renamed is renamed everywhere. Which key goes with which depends on the variables.
	byKey := slices.ContainsFunc(blocks, func(m Move) bool { return strings.Contains(m.From.String()+m.To.String(), "[") })
	for _, other := range others {
		doubt := errors.New("its variables are not known")
		if other.canPlan {
			workflow.Log(r.events, "Planning %s with the blocks.", other.name)
			var wrong string
			if wrong, doubt = r.tryIn(ctx, other, blocks, byKey); wrong != "" {
				return refuseBlocks(other, "There "+wrong+".")
			}
		}
		if doubt != nil && byKey {
			return errors.Join(ctx.Err(), refuseBlocks(other, fmt.Sprintf("They pair instances by key, and cannot be tried there: %s. Variants in a tfrun.json would tell how to plan it.", doubt)))
		}
	}
	return ctx.Err()
}

func refuseBlocks(other environment, why string) error {
	return diags.Failure(&diags.InvalidConfigError{}, "The blocks are not right for "+other.name,
		"That state shares this folder's files. "+why+" Nothing was written. Use -format=state-mv, once for each.")
}

// tryIn says what the blocks would get wrong in an environment, or gives "".
func (r *rehearsal) tryIn(ctx context.Context, other environment, blocks []Move, byKey bool) (wrong string, err error) {
	other.host.AskVariable = nil
	there := newRehearsal(other.host, other.args, r.opening)
	defer there.close()
	if err := there.open(ctx); err != nil {
		return "", err
	}
	planned, err := there.planWith(ctx, blocksText(blocks), nil)
	if err != nil {
		return "", err
	}
	for _, c := range planned.changes {
		changesHereToo := slices.ContainsFunc(r.last.Changes, func(own plans.Change) bool { return own.Address == c.address.String() && own.Action == c.action })
		isHarmed := c.action == plans.Delete || c.action == plans.Replace || c.action == plans.Update && byKey
		if c.movedByUser() && isHarmed && !changesHereToo {
			return fmt.Sprintf("%s would move to %s, and the plan would then %s it", c.stored, c.address, c.action), nil
		}
	}
	return "", nil
}

// refuseSharedFolders refuses blocks that would reach another state. An import names one state's object,
// and a removed block would make every state forget its own.
func (h *handover) refuseSharedFolders(ctx context.Context) error {
	for _, s := range []*side{h.source, h.destination} {
		others, err := s.otherEnvironments(ctx)
		if err != nil {
			return err
		}
		if len(others) > 0 || h.isInOneFolder() {
			return diags.Failure(&diags.InvalidConfigError{}, "Blocks would reach another state too", fmt.Sprintf(
				"The files in %s also serve %s, which would import these objects or forget its own. Nothing was written. Use -move-state, once for each.",
				s.dir, append(others, environment{name: "another state"})[0].name))
		}
	}
	return nil
}
