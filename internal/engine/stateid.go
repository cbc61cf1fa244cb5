package engine

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// RemoteStateType is the data source that reads another root's outputs.
const RemoteStateType = "terraform_remote_state"

// UnknownSetting stands for the value of a backend setting that only the engine can work out.
const UnknownSetting = "\x00"

// stateSettings lists, for each backend, the settings that say where its state is.
// One with "=" is optional, and has that default.
var stateSettings = map[string][]string{
	LocalBackend: {"path=" + StateFileName, "workspace_dir=" + WorkspacesDir},
	"azurerm":    {"storage_account_name", "container_name", "key"},
	"cloud":      {"hostname=app.terraform.io", "organization", "workspaces.name=", "workspaces.prefix="},
	"consul":     {"path"},
	"cos":        {"bucket", "prefix=", "key=" + StateFileName},
	"gcs":        {"bucket", "prefix="},
	"http":       {"address"},
	"kubernetes": {"secret_suffix", "namespace=default"},
	"oci":        {"namespace", "bucket", "key=" + StateFileName},
	"oss":        {"bucket", "prefix=env:", "key=" + StateFileName},
	"pg":         {"conn_str=", "schema_name=terraform_remote_state", "table_name=states"},
	"remote":     {"hostname=app.terraform.io", "organization", "workspaces.name=", "workspaces.prefix="},
	"s3":         {"bucket", "key", "workspace_key_prefix=env:"},
}

// StateID gives the same text for any two descriptions of one state, or "" if the settings
// do not say where it is. Those of a nested block are named as "workspaces.name". The engine
// runs in dir. The text may hold a credential.
func StateID(backend string, settings map[string]string, workspace, dir string) string {
	var values []string
	for _, entry := range stateSettings[backend] {
		name, fallback, optional := strings.Cut(entry, "=")
		value := cmp.Or(settings[name], fallback)
		if value == UnknownSetting || value == "" && !optional {
			return ""
		}
		values = append(values, value)
	}
	if values == nil || workspace == UnknownSetting {
		return ""
	}
	switch isDefault := workspace == DefaultWorkspace; {
	case backend == LocalBackend && isDefault:
		values = []string{files.Physical(files.Resolve(dir, values[0]))}
	case backend == LocalBackend:
		values = []string{files.Physical(files.Resolve(dir, filepath.Join(values[1], workspace, StateFileName)))}
	case backend == "s3" && isDefault:
		values = values[:2]
	case backend == "s3":
		values = []string{values[0], path.Join(values[2], workspace, values[1])}
	case backend == "gcs":
		values = []string{values[0], path.Join("/", values[1], workspace)}
	case RunsRemotely(backend):
		backend = "remote"
		values = []string{values[0], values[1], cmp.Or(values[2], values[3]+workspace)}
	default:
		values = append(values, workspace)
	}
	return backend + "\n" + strings.Join(values, "\n")
}

// ReadsFiles reports whether a function's first argument is the path of a file or a folder.
func ReadsFiles(function string) bool {
	function = strings.TrimPrefix(function, "core::")
	return strings.HasPrefix(function, "file") || function == "templatefile"
}
