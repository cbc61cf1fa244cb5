package diags

import (
	"errors"
	"reflect"
	"strings"
)

// Kind names a class of failure. It is "error_kind" in the JSON result.
type Kind string

// The kinds. Each has an error type of the same name, such as
// [*StateLockedError] for KindStateLocked.
const (
	KindStateNotSaved    Kind = "state_not_saved"
	KindEngineKilled     Kind = "engine_killed"
	KindOutcomeUnknown   Kind = "outcome_unknown"
	KindNotAdmitted      Kind = "not_admitted"
	KindInvalidVariable  Kind = "invalid_variable"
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
	KindTestFailed       Kind = "test_failed"
	KindUnknown          Kind = "unknown"
)

// KindOf classifies an error, and gives "" for nil. When several kinds apply,
// the one that most needs attention wins, in the order of the constants.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	for field, cause := range reflect.ValueOf(CausesOf(err)).Fields() {
		if !cause.IsNil() {
			return Kind(strings.TrimSuffix(field.Tag.Get("json"), ",omitempty"))
		}
	}
	return KindUnknown
}

// Causes holds the typed errors of a failure in a form that survives JSON, so
// that a failure can be stored, or cross to another process.
type Causes struct {
	// The fields are in the order of the kinds, and each has its kind as its JSON name.

	StateNotSaved    *StateNotSavedError    `json:"state_not_saved,omitempty"`
	EngineKilled     *EngineKilledError     `json:"engine_killed,omitempty"`
	OutcomeUnknown   *OutcomeUnknownError   `json:"outcome_unknown,omitempty"`
	NotAdmitted      *NotAdmittedError      `json:"not_admitted,omitempty"`
	InvalidVariable  *InvalidVariableError  `json:"invalid_variable,omitempty"`
	InvalidArguments *InvalidArgumentsError `json:"invalid_arguments,omitempty"`
	EngineVersion    *EngineVersionError    `json:"engine_version,omitempty"`
	StateLocked      *StateLockedError      `json:"state_locked,omitempty"`
	WrongWorkspace   *WrongWorkspaceError   `json:"wrong_workspace,omitempty"`
	StalePlan        *StalePlanError        `json:"stale_plan,omitempty"`
	BackendChanged   *BackendChangedError   `json:"backend_changed,omitempty"`
	ProviderInstall  *ProviderInstallError  `json:"provider_install,omitempty"`
	InvalidConfig    *InvalidConfigError    `json:"invalid_config,omitempty"`
	MissingVariable  *MissingVariableError  `json:"missing_variable,omitempty"`
	ResourceFailed   *ResourceFailedError   `json:"resource_failed,omitempty"`
	TestFailed       *TestFailedError       `json:"test_failed,omitempty"`
	Unknown          *UnknownError          `json:"unknown,omitempty"`
}

// CausesOf returns the first error of each type in err's tree.
func CausesOf(err error) Causes {
	var c Causes
	for _, cause := range reflect.ValueOf(&c).Elem().Fields() {
		errors.As(err, cause.Addr().Interface())
	}
	return c
}

// Err joins the causes, and gives nil when there are none.
func (c Causes) Err() error {
	var errs []error
	for _, cause := range reflect.ValueOf(c).Fields() {
		if !cause.IsNil() {
			errs = append(errs, cause.Interface().(error))
		}
	}
	return errors.Join(errs...)
}
