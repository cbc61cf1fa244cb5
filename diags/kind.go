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
	if err == nil {
		return ""
	}
	for _, slot := range new(Causes).slots() {
		if slot.fill(err) {
			return slot.kind
		}
	}
	return KindUnknown
}

// Causes holds the typed errors of a failure in a form that survives JSON, so
// that a failure can be stored, or cross to another process.
type Causes struct {
	StateNotSaved    *StateNotSavedError    `json:"state_not_saved,omitempty"`
	EngineKilled     *EngineKilledError     `json:"engine_killed,omitempty"`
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
	Unknown          *UnknownError          `json:"unknown,omitempty"`
}

// CausesOf returns the first error of each type in err's tree.
func CausesOf(err error) Causes {
	var c Causes
	for _, slot := range c.slots() {
		slot.fill(err)
	}
	return c
}

// Err joins the causes, and gives nil when there are none.
func (c Causes) Err() error {
	var errs []error
	for _, slot := range c.slots() {
		errs = append(errs, slot.err)
	}
	return errors.Join(errs...)
}

type slot struct {
	kind Kind
	err  error
	fill func(error) bool
}

func slotOf[T interface {
	comparable
	error
}](kind Kind, field *T) slot {
	s := slot{kind: kind, fill: func(err error) bool { return errors.As(err, field) }}
	if *field != *new(T) {
		s.err = *field
	}
	return s
}

func (c *Causes) slots() []slot {
	return []slot{
		slotOf(KindStateNotSaved, &c.StateNotSaved),
		slotOf(KindEngineKilled, &c.EngineKilled),
		slotOf(KindInvalidArguments, &c.InvalidArguments),
		slotOf(KindEngineVersion, &c.EngineVersion),
		slotOf(KindStateLocked, &c.StateLocked),
		slotOf(KindWrongWorkspace, &c.WrongWorkspace),
		slotOf(KindStalePlan, &c.StalePlan),
		slotOf(KindBackendChanged, &c.BackendChanged),
		slotOf(KindProviderInstall, &c.ProviderInstall),
		slotOf(KindInvalidConfig, &c.InvalidConfig),
		slotOf(KindMissingVariable, &c.MissingVariable),
		slotOf(KindResourceFailed, &c.ResourceFailed),
		slotOf(KindUnknown, &c.Unknown),
	}
}
