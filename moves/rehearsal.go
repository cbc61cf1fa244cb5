package moves

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/environ"
	"github.com/tfrun-sdk/tfrun/internal/planfile"
	"github.com/tfrun-sdk/tfrun/internal/pump"
	"github.com/tfrun-sdk/tfrun/internal/shadow"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/views"
)

// The files that a rehearsal adds to the stand-in. Of the override files, the last by name wins.
const (
	blocksFile   = "tfrun_rehearsal.tf"
	stateFile    = "tfrun_rehearsal.tfstate"
	overrideFile = "zzz_tfrun_rehearsal_override.tf"
)

// rehearsal plans in a stand-in for the user's folder.
type rehearsal struct {
	args Args
	// host is the user's until open, and then the stand-in's.
	host   command.Host
	events *pump.Pump
	// dir is the user's folder.
	dir    string
	folder *shadow.Folder

	// opening guards version, which the first run's view sets.
	opening sync.Once
	version views.Version

	last     *plans.Plan
	warnings diags.Diagnostics
	// workspace is the one rehearsed, and selected the one that the engine would take unasked.
	workspace, selected string
	// original is the user's state, from when the plans began to use an edited copy.
	original []byte
}

func (r *rehearsal) open() (err error) {
	if r.dir, err = filepath.Abs(r.host.Dir); err != nil {
		return err
	}
	env := environ.Or(r.host.Env)
	folder := backend.Folder{Dir: r.dir, Env: env, Workspace: r.host.Workspace}
	b, _ := backend.FromConfig(folder, arguments.Backend{}) // The first plan reports its problems.
	unasked, _ := backend.FromConfig(backend.Folder{Dir: r.dir, Env: env}, arguments.Backend{})
	r.selected = unasked.Workspace
	var copies []string
	if b.StatePath != "" {
		copies = append(copies, b.StatePath)
	}
	if r.folder, err = shadow.New(r.dir, folder.DataDir(), copies...); err != nil {
		return err
	}
	if filepath.IsAbs(env.Get("TF_DATA_DIR")) {
		env = env.With("TF_DATA_DIR", r.folder.DataDir)
	}
	r.host.Dir, r.host.Cwd, r.host.Env, r.host.RunsDir = r.folder.Dir, cmp.Or(r.host.Cwd, r.dir), env, ""
	r.host.View = views.Func(func(_ context.Context, event views.Event) error {
		if version, ok := event.(views.Version); ok {
			r.announce(version)
		}
		return nil
	})
	if ask := r.host.AskVariable; ask != nil {
		answers := map[string]string{}
		r.host.AskVariable = func(ctx context.Context, v command.Variable) (answer string, err error) {
			if answer, ok := answers[v.Name]; ok {
				return answer, nil
			}
			if answer, err = ask(ctx, v); err == nil {
				answers[v.Name] = answer
			}
			return answer, err
		}
	}
	return nil
}

// announce opens the view's stream, once, and returns what it was opened with.
func (r *rehearsal) announce(v views.Version) views.Version {
	r.opening.Do(func() {
		v.RunID, v.Raw = "", nil // The runs' journals go with the stand-in.
		r.version = v
		r.events.Send(v)
	})
	return r.version
}

func (r *rehearsal) engineName() string { return r.announce(views.Version{}).Engine }

// readSaved reads the user's plan, and takes from it what later plans must repeat.
func (r *rehearsal) readSaved(ctx context.Context) (*snapshot, error) {
	path := config.Resolve(r.dir, r.args.PlanFile)
	result, err := command.Show{Host: r.host, Args: arguments.Show{Path: path, Vars: r.args.Vars}}.Run(ctx)
	if err != nil {
		return nil, err
	}
	if mode := result.Plan.Header.Mode; mode == plans.Destroy || mode == plans.RefreshOnly {
		return nil, failure(&diags.InvalidArgumentsError{}, "The plan creates nothing", fmt.Sprintf("%s is a %s plan. Give a normal one.", r.args.PlanFile, mode))
	}
	var note planfile.Note
	if data, err := planfile.ReadBytes(path); err == nil {
		if file, err := planfile.Parse(data); err == nil {
			note = file.Note
		}
	}
	r.args.StatePath, r.host.Workspace = cmp.Or(r.args.StatePath, note.StatePath), cmp.Or(r.host.Workspace, result.Plan.Header.Workspace)
	r.host.Engine = cmp.Or(r.host.Engine, environ.Env(r.host.Env).Get("TFRUN_ENGINE"), r.engineName())

	var saved struct {
		Variables map[string]struct{ Value json.RawMessage }
	}
	if err := json.Unmarshal(result.Plan.Document(), &saved); err != nil {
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
	return parseSnapshot(result.Plan.Document())
}

func (r *rehearsal) root() *config.Module {
	root, _ := config.Load(r.dir, r.engineName() == "tofu") // The engine has accepted it.
	return root
}

// plan is a planner.
func (r *rehearsal) plan(ctx context.Context, blocks, commands []Move) (*snapshot, error) {
	args := r.args.planArgs()
	if r.last != nil || r.args.PlanFile != "" {
		r.events.Send(views.Log{Meta: views.Meta{Message: fmt.Sprintf("Planning with the moves found so far (%d).", len(blocks)+len(commands))}})
		if err := r.put(blocksFile, blocksText(blocks)); err != nil {
			return nil, err
		}
	}
	if len(commands) > 0 || r.original != nil {
		if err := r.useEditedState(ctx, commands, &args); err != nil {
			return nil, err
		}
	}
	result, err := command.Plan{Host: r.host, Args: args}.Run(ctx)
	if r.workspace = result.Workspace; err != nil {
		if refused := refusedBlocks(blocks, result.Diagnostics); len(refused) > 0 {
			err = &refusedError{blocks: refused, cause: err}
		}
		return nil, err
	}
	if result.Plan == nil {
		return nil, failure(nil, "The backend keeps its plans to itself", "Finding moves needs a saved plan, and this backend makes none.")
	}
	// The engine's advice against -state is about the rehearsal's use of it, not the user's.
	r.last, r.warnings = result.Plan, slices.DeleteFunc(result.Diagnostics, func(d diags.Diagnostic) bool {
		return r.original != nil && strings.HasSuffix(d.Summary, " -state")
	})

	// abspath(path.module) leads into the stand-in.
	document := result.Plan.Document()
	quoted, _ := json.Marshal(r.folder.Prefix)
	if prefix := bytes.Trim(quoted, `"`); bytes.Contains(document, prefix) {
		document = bytes.ReplaceAll(document, prefix, []byte(filepath.VolumeName(r.dir)))
		if left := r.last.Summary(); left.Add+left.Change > 0 {
			r.warnings.Warn("The configuration uses its own absolute path",
				"The rehearsal runs in a temporary folder, so what holds that path is listed as changing. Check it with a plan of your own.")
		}
	}
	return parseSnapshot(document)
}

// put writes a file of the stand-in, and never through a link to a file of the user's.
func (r *rehearsal) put(name, text string) error {
	path := filepath.Join(r.folder.Dir, name)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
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
		case strings.Contains(d.Summary, "move statements"):
			return blocks
		}
	}
	return refused
}

// useEditedState makes a plan read a private copy of the state, on which the commands have been carried out.
func (r *rehearsal) useEditedState(ctx context.Context, commands []Move, args *arguments.Plan) (err error) {
	root := r.root()
	local := root.Backend == nil || root.Backend.Type == "local"
	if !local {
		args.Backend = arguments.Backend{Reconfigure: r.original == nil}
	}
	if r.original == nil {
		if r.args.StatePath != "" && local {
			r.original, err = os.ReadFile(config.Resolve(r.dir, r.args.StatePath))
		} else {
			r.original, err = command.State{Host: r.host, Backend: arguments.Backend{Config: r.args.BackendConfig}, Vars: r.args.Vars}.Pull(ctx)
		}
		if err != nil {
			return err
		}
		var override string
		if !local {
			override += "backend \"local\" {}\n"
		}
		if r.engineName() == "tofu" && (root.Encrypted || environ.Env(r.host.Env).Get("TF_ENCRYPTION") != "") {
			override += "encryption {\nmethod \"unencrypted\" \"tfrun\" {}\nstate {\nmethod = method.unencrypted.tfrun\n}\n}\n"
		}
		if err := r.put(overrideFile, "terraform {\n"+override+"}\n"); err != nil {
			return err
		}
	}
	edited, err := editState(r.original, commands)
	if err != nil {
		return err
	}
	args.State.Path = stateFile
	return r.put(stateFile, string(edited))
}
