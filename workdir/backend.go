package workdir

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Backend is a backend block, given in Go.
type Backend struct {
	// Type is such as "s3" or "pg". Under "local", Settings needs an absolute "path" outside Folder.Root.
	Type string
	// Settings are converted as encoding/json would, and their strings are literal text.
	Settings map[string]any
}

// Format prints no settings, since they are often credentials.
func (b Backend) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "%s (%d settings)", b.Type, len(b.Settings))
}

// backendFile names the file that overrides the configuration's own backend. The override whose
// name comes last wins, so it is named to come after every other file in the root module.
func backendFile(source tree) string {
	last := "zz"
	for name := range source.files {
		if path.Dir(name) == source.dir && config.IsFileName(name) {
			last = max(last, path.Base(name))
		}
	}
	return path.Join(source.dir, last+"_tfrun_override.tf")
}

func (b Backend) block() []byte {
	return fmt.Appendf(nil, "terraform {\n  backend %q {}\n}\n", b.Type)
}

// backendSettings is a backend as init takes it.
type backendSettings struct {
	entries arguments.BackendConfig
	// place is a digest of where the backend leads, and all one of its credentials too.
	place, all string
	// values are the entries before they became text.
	values map[string]any
}

// statesOf stands for the states of all workspaces under these settings. It is empty if their place is not known.
func statesOf(kind string, settings map[string]any, host command.Host) (digests string) {
	for _, workspace := range []string{backend.DefaultWorkspace, "other"} {
		digests += backend.Identify(kind, settings, backend.Folder{Dir: host.Dir, Env: host.Env, Workspace: workspace}).Digest()
	}
	return digests
}

// checkSameStates refuses settings that lead a folder which has been used to other states.
func (f Folder) checkSameStates(before record, settings backendSettings, host command.Host) error {
	initialised := project.Open(project.Folder{Dir: host.Dir, Env: host.Env, Bounds: files.Bounds{f.config()}}).BackendRecord()
	var recorded map[string]any
	_ = jsontree.Decode(initialised.Config, &recorded) // without them no state is known
	was, now := cmp.Or(before.States, statesOf(initialised.Type, recorded, host)), statesOf(f.Backend.Type, settings.values, host)
	same := was == now
	if was == "" || now == "" {
		same = before.Place == settings.place
	}
	if same || initialised.Type == "" && !before.Used {
		return nil
	}
	return diags.Failure(&diags.BackendChangedError{}, "The backend has changed",
		fmt.Sprintf("Working folder %q was used with another state. Copy the state if you need it, and call Remove to start with the new backend.", f.Name))
}

func (b Backend) settings(root string) (backendSettings, error) {
	if !hclsyntax.ValidIdentifier(b.Type) {
		return backendSettings{}, report.InvalidArguments("The state would be in the working folder",
			"tfrun may rewrite or delete that folder, so it cannot hold the only copy. Set Folder.Backend.Type.")
	}
	given := map[string]any{}
	maps.Copy(given, b.Settings)
	if b.Type == engine.LocalBackend {
		if err := keepOutside(root, given); err != nil {
			return backendSettings{}, err
		}
	}
	text, err := json.Marshal(given)
	if err != nil {
		return backendSettings{}, report.InvalidArguments("Invalid backend settings", "%s.", err)
	}
	s := backendSettings{place: digest([]any{b.Type, engine.WithoutCredentials(text)}), all: digest(given), values: given}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		value, err := settingText(given[name])
		if err != nil || !hclsyntax.ValidIdentifier(name) {
			return backendSettings{}, report.InvalidArguments("Invalid backend settings", "%q cannot be given to a backend.", name)
		}
		if given[name] != nil {
			s.entries = append(s.entries, name+"="+value)
		}
	}
	return s, nil
}

// keepOutside requires the local backend's files to be outside root, those of other workspaces too.
func keepOutside(root string, settings map[string]any) error {
	if settings["workspace_dir"] == nil {
		settings["workspace_dir"] = fmt.Sprint(settings["path"], ".d")
	}
	for _, name := range []string{"path", "workspace_dir"} {
		path, _ := settings[name].(string)
		if !filepath.IsAbs(path) || files.Within(files.Physical(root), files.Physical(path)) {
			return report.InvalidArguments("The state would be in the working folder",
				"tfrun may rewrite or delete that folder, so it cannot hold the only copy. Give the local backend an absolute %q outside %s.", name, root)
		}
	}
	return nil
}

// settingText writes a value as -backend-config takes it: a string as it is, and anything else as an expression.
func settingText(value any) (string, error) {
	var typed ctyjson.SimpleJSONValue
	text := jsontree.Marshal(value)
	var literal string
	if json.Unmarshal(text, &literal) == nil {
		return literal, nil
	}
	if err := json.Unmarshal(text, &typed); err != nil {
		return "", err
	}
	return string(hclwrite.TokensForValue(typed.Value).Bytes()), nil
}

func digest(value any) string { return fmt.Sprintf("%x", sha256.Sum256(jsontree.Marshal(value))) }
