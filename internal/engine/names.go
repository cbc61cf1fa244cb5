package engine

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// The environment variables that the engines read.
const (
	EnvDataDir     = "TF_DATA_DIR"
	EnvWorkspace   = "TF_WORKSPACE"
	EnvPluginCache = "TF_PLUGIN_CACHE_DIR"
	EnvInput       = "TF_INPUT"
	// EnvCLIConfig names the one file of the engine's own configuration.
	EnvCLIConfig = "TF_CLI_CONFIG_FILE"
	// EnvCLIArgs adds flags to every subcommand, and with "_NAME" after it to one.
	EnvCLIArgs = "TF_CLI_ARGS"
	// EnvVariablePrefix comes before the name of an input variable.
	EnvVariablePrefix = "TF_VAR_"
	// EnvLogPath sends the engine's log to a file in place of stderr.
	EnvLogPath = "TF_LOG_PATH"
	// EnvReattach names providers that are running already.
	EnvReattach = "TF_REATTACH_PROVIDERS"
)

// The names that the engines give to files and workspaces.
const (
	DefaultDataDir   = ".terraform"
	DefaultWorkspace = "default"
	LockFileName     = ".terraform.lock.hcl"
	// StateFileName is a local state. In the data directory it is the record of the backend's settings.
	StateFileName = "terraform.tfstate"
	// WorkspacesDir holds the local states of the workspaces other than the default one.
	WorkspacesDir = "terraform.tfstate.d"
	// ErroredStateName is where the engine writes a state that the backend did not take.
	ErroredStateName = "errored.tfstate"
)

// A provider starts only if this variable has this value.
const (
	EnvProviderCookie = "TF_PLUGIN_MAGIC_COOKIE"
	ProviderCookie    = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
)

// ReadOnlyLockFile is the value of -lockfile that forbids changes.
const ReadOnlyLockFile = "readonly"

// DataDir is the data directory that env asks for. A relative one starts at the root module.
func DataDir(env environ.Env) string { return cmp.Or(env.Get(EnvDataDir), DefaultDataDir) }

// IsCLIArgs reports whether an environment variable would add to the engine's
// command line without tfrun knowing.
func IsCLIArgs(name string) bool { return strings.HasPrefix(strings.ToUpper(name), EnvCLIArgs) }

// Registry is the host of a provider whose source address names none.
func Registry(openTofu bool) string {
	if openTofu {
		return "registry.opentofu.org"
	}
	return "registry.terraform.io"
}

// LogsToStderr reports whether env asks the engine for a log, and names no file for it.
func LogsToStderr(env environ.Env) bool {
	return env.Get(EnvLogPath) == "" && env.Get("TF_LOG")+env.Get("TF_LOG_CORE")+env.Get("TF_LOG_PROVIDER") != ""
}

// ProviderLogVariable returns the variable by which env asks for the providers' logs, or "".
func ProviderLogVariable(env environ.Env) string {
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		isLog := name == "TF_LOG" || strings.HasPrefix(name, "TF_LOG_PROVIDER") || strings.HasPrefix(name, "TF_LOG_SDK")
		if !isLog {
			continue
		}
		if level := env.Get(name); level != "" && !strings.EqualFold(level, "off") {
			return name
		}
	}
	return ""
}

// ReadsFiles reports whether a function's first argument is the path of a file or a folder.
func ReadsFiles(function string) bool {
	function = strings.TrimPrefix(function, "core::")
	return strings.HasPrefix(function, "file") || function == "templatefile"
}

// SourceOfAttribute names the argument whose value an attribute of the resource, such as "terraform_data.a", repeats.
func SourceOfAttribute(resource, attribute string) string {
	if attribute == "output" && strings.HasPrefix(resource, "terraform_data.") {
		return "input"
	}
	return attribute
}

// RunsProgram reports whether a block of the type runs a program of the configuration's choice.
func RunsProgram(blockType string) bool {
	return slices.Contains([]string{"external", "local_command", "shell_script", "shell_sensitive_script", "command", "exec", "ansible_playbook", "ansible_playbook_run"}, blockType)
}

var (
	pathArgument = regexp.MustCompile(`(^|_)(file|files|filename|filepath|dir|directory|dockerfile|chart|playbook|scripts?)$|(source|file|local|dir|config|package)_paths?$`)
	// uploadsFile fits the types whose "source", "path" or "context" is on this machine.
	uploadsFile = regexp.MustCompile(`file$|files$|_object$|_blob$|kustom|_path_|^archive_|^docker_`)
	// writtenArgument fits the paths that are written, and those of credentials, which no repository holds.
	writtenArgument = regexp.MustCompile(`^(output_|shared_|working_)|token_file$`)
)

// TakesPath reports whether an argument of a provider's type is known to be a path that it reads.
func TakesPath(resourceType, argument string) bool {
	isGeneral := argument == "source" || argument == "path" || argument == "context" || argument == "pattern"
	return pathArgument.MatchString(argument) && !writtenArgument.MatchString(argument) || isGeneral && uploadsFile.MatchString(resourceType)
}

// WrittenPath names the attribute that holds the path to which a resource of the type writes, if it is known to.
func WrittenPath(resourceType string) string {
	return map[string]string{"local_file": "filename", "local_sensitive_file": "filename", "archive_file": "output_path"}[resourceType]
}
