package moves

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/all"
	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/report/pump"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/internal/sandbox"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/scratch"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
	"github.com/tfrun-sdk/tfrun/views"
)

// The files that a rehearsal adds to the stand-in.
const (
	blocksFile    = "tfrun_rehearsal.tf"
	stateFileName = "tfrun_rehearsal.tfstate"
)

// rehearsal plans in a stand-in for the user's folder.
type rehearsal struct {
	args Args
	// given is the user's host, real the same with the manifest's settings, and host the stand-in's.
	given, real, host command.Host
	*opening
	// dir is the user's folder.
	dir     string
	scratch *scratch.Dir
	box     *sandbox.Sandbox
	// dataDir is the stand-in's.
	dataDir string
	// protected holds the resources whose prevent_destroy is turned off in the stand-in, by their module's folder.
	protected map[string][]string

	last     *plans.Plan
	warnings diags.Diagnostics
	// orphanErr is the engine's refusal of the last plan, if that could be made only without some objects.
	orphanErr error
	// workspaces holds the backend's others, once they have been listed.
	workspaces []string
	// workspace is the one rehearsed, and selected the one that the engine would take unasked.
	workspace, selected string
	// original is the user's state, and detached says that the plans now use a copy of it.
	original []byte
	detached bool
	// backendReplaced says that a local backend stands in for the root's, and reconfigure that no plan has set it up yet.
	backendReplaced, reconfigure bool
}

func newRehearsal(host command.Host, args Args, stream *opening) *rehearsal {
	return &rehearsal{args: args, given: host, host: host, opening: stream}
}

// close removes the stand-in, and returns the warnings.
func (r *rehearsal) close() diags.Diagnostics {
	if err := r.scratch.Remove(); err != nil {
		r.warnings.Warn("The rehearsal's folder could not be removed", fmt.Sprintf("It may hold secrets: %s.", err))
	}
	return r.warnings
}

// open fills a sandbox, and points the host at it.
func (r *rehearsal) open(ctx context.Context) (err error) {
	r.dir, err = filepath.Abs(r.host.Dir)
	if err != nil {
		return err
	}
	root := files.Physical(r.dir)
	if _, err := os.ReadDir(root); err != nil {
		return err
	}
	r.real, err = all.Single{Host: r.given, Variant: r.args.Variant, Vars: r.args.Vars}.Resolve(ctx)
	if err != nil {
		return err
	}
	r.host = r.real
	env := environ.Or(r.host.Env)
	b, _ := backend.FromConfig(backend.Folder{Dir: root, Env: env}, arguments.Backend{}) // The first plan reports its problems.
	r.selected = b.Workspace
	r.scratch, err = scratch.NewGuarded()
	if err != nil {
		return err
	}
	r.box = &sandbox.Sandbox{Prefix: filepath.Join(r.scratch.Path, "copy")}
	copied, err := r.box.FillWithRoot(ctx, root, env)
	if err != nil {
		return fmt.Errorf("making a stand-in for %s: %w", r.dir, err)
	}
	r.dataDir = copied.DataDir
	r.protected = map[string][]string{}
	r.host.Dir = r.box.Path(root)
	r.host.Cwd = cmp.Or(r.host.Cwd, r.dir)
	r.host.Env = copied.Env
	r.host.RunsDir = filepath.Join(r.scratch.Path, "runs")
	// The engine plans in no folder without configuration, as a source is once its last file has moved.
	if !survey.HasConfiguration(root) && files.Exists(b.StatePath) {
		if err := sandbox.WriteFile(filepath.Join(r.host.Dir, "tfrun_empty.tf"), nil); err != nil {
			return err
		}
	}
	r.host.View = views.Func(func(_ context.Context, event views.Event) error {
		if version, ok := event.(views.Version); ok {
			r.announce(version)
		}
		return nil
	})
	if ask := r.host.AskVariable; ask != nil {
		// Each variable is asked for once, and not for each plan.
		answers := map[string]string{}
		r.host.AskVariable = func(ctx context.Context, v command.Variable) (answer string, err error) {
			if _, asked := answers[v.Name]; !asked {
				answers[v.Name], err = ask(ctx, v) // An error ends the search.
			}
			return answers[v.Name], err
		}
	}
	return nil
}

// opening sends the view its first event, which names the engine.
type opening struct {
	events *pump.Pump
	// once guards version, which the first run's view sets.
	once    sync.Once
	version views.Version
}

// announce opens the view's stream, once, and returns what it was opened with.
func (o *opening) announce(v views.Version) views.Version {
	o.once.Do(func() {
		v.RunID = "" // The runs' journals go with the stand-in.
		v.Raw = nil
		o.version = v
		o.events.Send(v)
	})
	return o.version
}

func (o *opening) engineName() string { return o.announce(views.Version{}).Engine }

// readSaved reads the user's plan, and takes from it what later plans must repeat. It gives no snapshot for
// a plan that failed part of the way.
func (r *rehearsal) readSaved(ctx context.Context) (*snapshot, error) {
	path := files.Resolve(r.dir, r.args.PlanFile)
	result, err := command.Show{Host: r.host, Args: arguments.Show{Path: path, Vars: r.args.Vars}}.Run(ctx)
	if err != nil {
		return nil, err
	}
	if mode := result.Plan.Header.Mode; mode == plans.Destroy || mode == plans.RefreshOnly {
		return nil, diags.Failure(&diags.InvalidArgumentsError{}, "The plan creates nothing", fmt.Sprintf("%s is a %s plan. Give a normal one.", r.args.PlanFile, mode))
	}
	var note planfile.Note
	if file, err := planfile.Read(path); err == nil {
		note = file.Note
	}
	r.args.StatePath = cmp.Or(r.args.StatePath, note.StatePath)
	r.host.Workspace = cmp.Or(r.host.Workspace, result.Plan.Header.Workspace)
	r.host.Engine = cmp.Or(r.host.Engine, environ.Env(r.host.Env).Get("TFRUN_ENGINE"), r.engineName())

	saved, err := planjson.Decode(result.Plan.Document())
	if err != nil {
		return nil, err
	}
	var vars arguments.Vars
	root := r.root()
	for _, name := range slices.Sorted(maps.Keys(saved.Variables)) {
		if declared := root.Variables[name]; declared != nil && !declared.Ephemeral {
			v := arguments.Value(name, saved.Variables[name].Value)
			v.Secret = slices.Contains(note.Secrets, name)
			vars = append(vars, v)
		}
	}
	r.args.Vars = append(vars, r.args.Vars...)
	if result.Plan.Header.Errored {
		return nil, nil
	}
	return r.snapshot(result.Plan.Document())
}

func (r *rehearsal) root() *config.Module {
	root, _ := config.Load(r.dir, r.engineName() == engine.OpenTofu) // The engine has accepted it.
	return root
}

// plan plans as if the commands had been run and the blocks written.
func (r *rehearsal) plan(ctx context.Context, blocks, commands []Move) (*snapshot, error) {
	if r.last != nil || r.args.PlanFile != "" {
		workflow.Log(r.events, "Planning with the moves found so far (%d).", len(blocks)+len(commands))
	}
	edited, err := r.stateAfter(ctx, commands)
	if err != nil {
		return nil, err
	}
	next, err := r.planWith(ctx, blocksText(blocks), edited)
	var problems diags.Diagnostics
	problems.AddError(err)
	if refused := refusedBlocks(blocks, problems); len(refused) > 0 {
		return nil, &refusedError{blocks: refused, cause: err}
	}
	return next, err
}

// stateAfter gives the user's state with the commands carried out, or nil if there are none.
func (r *rehearsal) stateAfter(ctx context.Context, commands []Move) ([]byte, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	if err := r.detach(ctx); err != nil {
		return nil, err
	}
	file, err := parseStateFile(r.original)
	if err != nil {
		return nil, err
	}
	for _, m := range commands {
		if err := file.move(m, file); err != nil {
			return nil, err
		}
	}
	return file.encodeNext(), nil
}

// planAsItIs plans with more blocks in the root. A state other than nil, which is the user's, needs detach first.
func (r *rehearsal) planAsItIs(ctx context.Context, blocks string, edited []byte) (*snapshot, error) {
	// With no blocks there is no file, which the configuration could see.
	path := filepath.Join(r.host.Dir, blocksFile)
	err := os.RemoveAll(path)
	if blocks != "" {
		err = sandbox.WriteFile(path, []byte(blocks))
	}
	args := r.args.planArgs()
	if r.detached {
		if edited == nil {
			edited = r.original
		}
		sealed, sealErr := stored{command.State{Host: r.host, Vars: r.args.Vars}}.seal(ctx, edited)
		err = cmp.Or(err, sealErr, sandbox.WriteFile(filepath.Join(r.host.Dir, stateFileName), sealed))
		args.State.Path = stateFileName
	}
	if err != nil {
		return nil, err
	}
	if r.backendReplaced {
		args.Backend = arguments.Backend{Reconfigure: r.reconfigure}
		r.reconfigure = false
	}
	result, err := r.planUnprotected(ctx, args)
	r.workspace = result.Workspace
	if err != nil {
		return nil, err
	}
	if result.Plan == nil {
		return nil, diags.Failure(nil, "The backend keeps its plans to itself", "Finding moves needs a saved plan, and this backend makes none.")
	}
	r.last = result.Plan
	// The engine's advice against -state is about the rehearsal's use of it, not the user's.
	r.warnings = slices.DeleteFunc(result.Diagnostics, func(d diags.Diagnostic) bool {
		return r.detached && engine.IsStateFlagAdvice(d)
	})

	// abspath(path.module) leads into the stand-in.
	document := result.Plan.Document()
	quoted, _ := json.Marshal(r.box.Prefix)
	if prefix := bytes.Trim(quoted, `"`); bytes.Contains(document, prefix) {
		document = bytes.ReplaceAll(document, prefix, []byte(filepath.VolumeName(r.dir)))
		if left := r.last.Summary(); left.Add+left.Change > 0 {
			r.warnings.Warn("The configuration uses its own absolute path",
				"The rehearsal runs in a temporary folder, so what holds that path is listed as changing. Check it with a plan of your own.")
		}
	}
	return r.snapshot(document)
}

func (r *rehearsal) snapshot(document []byte) (*snapshot, error) {
	s, err := parseSnapshot(document)
	if err != nil {
		return nil, err
	}
	s.ignored = readIgnoredChanges(installedModules(r.host.Dir, r.dataDir), r.engineName() == engine.OpenTofu)
	return s, nil
}

// planUnprotected plans with prevent_destroy off. If the run's init has brought a module that has it, it plans again.
func (r *rehearsal) planUnprotected(ctx context.Context, args arguments.Plan) (result *command.Result, planErr error) {
	for {
		dirs := slices.AppendSeq(sandbox.Modules(r.host.Dir), maps.Values(installedModules(r.host.Dir, r.dataDir)))
		changed := false
		for _, dir := range dirs {
			dir = files.Physical(dir)
			if !files.Within(r.box.Prefix, dir) {
				continue // A module with an absolute source is the user's own folder.
			}
			for _, openTofu := range []bool{false, true} {
				resources, err := allowDestroy(dir, openTofu)
				if err != nil {
					return &command.Result{}, err
				}
				r.protected[dir] = append(r.protected[dir], resources...)
				changed = changed || resources != nil
			}
		}
		if planErr != nil && !changed {
			return result, planErr
		}
		plan := command.Plan{Host: r.host, Args: args}
		plan.Host.NoPlanDocument = false
		result, planErr = plan.Run(ctx)
		if planErr == nil {
			return result, nil
		}
	}
}

// warnOfProtected tells of the changes that the last plan could make only because prevent_destroy was off.
func (r *rehearsal) warnOfProtected() {
	modules := installedModules(r.host.Dir, r.dataDir)
	for _, c := range r.last.Changes {
		addr, _ := state.ParseAddress(c.Address)
		resource := addr.Type + "." + addr.Name
		dir := modules[strings.TrimSuffix(planjson.BlockOf(addr), resource)]
		if (c.Action == plans.Delete || c.Action == plans.Replace) && dir != "" && slices.Contains(r.protected[files.Physical(dir)], resource) {
			r.warnings.Warn("An object with prevent_destroy would still be destroyed", "The engine will refuse to plan until "+c.Address+" is paired or released.")
		}
	}
}

// refusedBlocks returns the blocks that the errors are about.
func refusedBlocks(blocks []Move, problems diags.Diagnostics) (refused []Move) {
	for _, d := range problems {
		switch {
		case d.Severity != diags.SeverityError:
		case d.Range != nil && filepath.Base(d.Range.Filename) == blocksFile:
			if i := (d.Range.Start.Line - 1) / linesPerBlock; i < len(blocks) {
				refused = append(refused, blocks[i])
			}
		case engine.IsAboutAllMoves(d):
			return blocks
		}
	}
	return refused
}

// detach reads the user's state, and makes later plans use a private copy in its place.
func (r *rehearsal) detach(ctx context.Context) (err error) {
	if r.detached {
		return nil
	}
	if _, err := r.otherWorkspaces(ctx); err != nil { // while the backend is still the user's
		return err
	}
	root := r.root()
	local := root.Backend == nil || root.Backend.Type == engine.LocalBackend
	if r.args.StatePath != "" && local {
		r.original, err = os.ReadFile(files.Resolve(r.dir, r.args.StatePath))
	} else {
		r.original, err = command.State{Host: r.host, Backend: arguments.Backend{Config: r.args.BackendConfig}, Vars: r.args.Vars}.Pull(ctx)
	}
	if err != nil {
		return err
	}
	r.detached = true
	if local {
		return nil
	}
	r.backendReplaced = true
	r.reconfigure = true
	r.host.InitDefaults.BackendConfig = nil
	return sandbox.Override(r.host.Dir, engine.LocalBackendSettings)
}
