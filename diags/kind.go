package diags

import "errors"

// Kind names a class of failure. It is "error_kind" in the JSON result.
type Kind string

// The kinds. Each has an error type of the same name, such as
// [*StateLockedError] for KindStateLocked.
const (
	KindStateNotSaved    Kind = "state_not_saved"
	KindEngineKilled     Kind = "engine_killed"
	KindInvalidArguments Kind = "invalid_arguments"
	KindEngineVersion    Kind = "engine_version"
	KindStateLocked      Kind = "state_locked"
	KindWrongWorkspace   Kind = "wrong_workspace"
	KindStalePlan        Kind = "stale_plan"
	KindBackendChanged   Kind = "backend_changed"
	KindProviderInstall  Kind = "provider_install"
	KindInvalidConfig    Kind = "invalid_config"
	KindMissingVariable  Kind = "missing_variable"
	KindResourceFailed   Kind = "resource_failed"
	KindUnknown          Kind = "unknown"
)

// KindOf classifies an error, and gives "" for nil. When several kinds apply,
// the one that most needs attention wins, in the order of the constants.
func KindOf(err error) Kind {
	switch {
	case err == nil:
		return ""
	case is[*StateNotSavedError](err):
		return KindStateNotSaved
	case is[*EngineKilledError](err):
		return KindEngineKilled
	case is[*InvalidArgumentsError](err):
		return KindInvalidArguments
	case is[*EngineVersionError](err):
		return KindEngineVersion
	case is[*StateLockedError](err):
		return KindStateLocked
	case is[*WrongWorkspaceError](err):
		return KindWrongWorkspace
	case is[*StalePlanError](err):
		return KindStalePlan
	case is[*BackendChangedError](err):
		return KindBackendChanged
	case is[*ProviderInstallError](err):
		return KindProviderInstall
	case is[*InvalidConfigError](err):
		return KindInvalidConfig
	case is[*MissingVariableError](err):
		return KindMissingVariable
	case is[*ResourceFailedError](err):
		return KindResourceFailed
	}
	return KindUnknown
}

func is[T error](err error) bool {
	var target T
	return errors.As(err, &target)
}
