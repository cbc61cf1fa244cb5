package diags

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// StateLockedError means that another run holds the state's lock. Fields that
// the backend does not report are empty.
type StateLockedError struct {
	ID        string    `json:"id"`
	Who       string    `json:"who"`
	Created   time.Time `json:"created,omitzero"`
	Operation string    `json:"operation,omitempty"`
	Path      string    `json:"path,omitempty"`
}

func (e *StateLockedError) Error() string {
	return fmt.Sprintf("the state is locked by %q (lock %q)", e.Who, e.ID)
}

// StalePlanError means that the state, or the providers, changed after the plan was made.
type StalePlanError struct{}

func (*StalePlanError) Error() string { return "the saved plan is stale" }

// WrongWorkspaceError means that a saved plan belongs to another workspace.
type WrongWorkspaceError struct {
	Plan     string `json:"plan"`
	Selected string `json:"selected"`
}

func (e *WrongWorkspaceError) Error() string {
	return fmt.Sprintf("the plan is for workspace %q, not %q", e.Plan, e.Selected)
}

// MissingVariableError means that required variables have no value.
type MissingVariableError struct {
	Names []string `json:"names"`
}

func (e *MissingVariableError) Error() string {
	return "no value for " + strings.Join(e.Names, ", ")
}

// InvalidVariableError means that values of the root module's variables have the wrong type, or fail a
// validation rule. It is an [*InvalidArgumentsError] too.
type InvalidVariableError struct {
	Names []string `json:"names"`
	// Reasons says what is wrong with each, such as the error message of its rule.
	Reasons map[string][]string `json:"reasons"`
}

// Add notes one more thing that is wrong with a variable.
func (e *InvalidVariableError) Add(name, reason string) {
	if e.Reasons == nil {
		e.Reasons = map[string][]string{}
	}
	if !slices.Contains(e.Reasons[name], reason) {
		e.Reasons[name] = append(e.Reasons[name], reason)
	}
	e.Names = slices.Sorted(maps.Keys(e.Reasons))
}

func (e *InvalidVariableError) Error() string {
	return "invalid value for " + strings.Join(e.Names, ", ")
}

// Unwrap returns the wider cause.
func (*InvalidVariableError) Unwrap() error { return &InvalidArgumentsError{} }

// NotAdmittedError means that the host has refused the configuration, before any provider started.
type NotAdmittedError struct {
	// Refused describes each thing that is not allowed.
	Refused []string `json:"refused"`
}

func (e *NotAdmittedError) Error() string {
	return "not allowed: " + strings.Join(e.Refused, "; ")
}

// InvalidArgumentsError means that flags, options or variable values were refused.
type InvalidArgumentsError struct{}

func (*InvalidArgumentsError) Error() string { return "invalid arguments" }

// InvalidConfigError means that the configuration has a mistake.
type InvalidConfigError struct{}

func (*InvalidConfigError) Error() string { return "invalid configuration" }

// BackendChangedError means that the backend differs from the one that the
// folder was initialised with, and nobody has said what to do with the state.
type BackendChangedError struct{}

func (*BackendChangedError) Error() string { return "the backend has changed" }

// EngineVersionError means that there is no engine, or that it is not one that
// the configuration, the plan or the state accepts.
type EngineVersionError struct{}

func (*EngineVersionError) Error() string { return "no suitable engine" }

// ProviderInstallError means that a provider could not be installed or verified.
type ProviderInstallError struct{}

func (*ProviderInstallError) Error() string { return "a provider could not be installed" }

// ResourceFailedError means that operations on resources failed.
type ResourceFailedError struct {
	Addresses []string `json:"addresses"`
}

func (e *ResourceFailedError) Error() string {
	return "failed: " + strings.Join(e.Addresses, ", ")
}

// StateNotSavedError means that the backend did not take the new state, so the
// file at Path is its only copy.
type StateNotSavedError struct {
	Path string `json:"path"`
}

func (e *StateNotSavedError) Error() string {
	return fmt.Sprintf("the state was not saved; its only copy is %q", e.Path)
}

// EngineKilledError means that the engine ended before it could save state and
// release its lock.
type EngineKilledError struct {
	// Unrecorded lists what was created but is missing from the state.
	Unrecorded []Unrecorded `json:"unrecorded"`
	// InFlight lists operations that began and never reported an end. They may
	// or may not have taken effect.
	InFlight []string `json:"in_flight"`
}

// Unrecorded is an object that exists, but that no state knows of.
type Unrecorded struct {
	Address string `json:"address"`
	ID      string `json:"id"`
	// ImportBlock is HCL that brings the object under management again. It is
	// empty when the provider reported no id.
	ImportBlock string `json:"import_block"`
}

func (e *EngineKilledError) Error() string {
	return fmt.Sprintf("the engine was killed; %d created objects are missing from the state", len(e.Unrecorded))
}

// OutcomeUnknownError means that an apply began, and that tfrun cannot tell all
// that it did. The infrastructure may have changed, and the state may lack that.
type OutcomeUnknownError struct {
	// Unrecorded lists what is known to have been created, and is missing from the state.
	Unrecorded []Unrecorded `json:"unrecorded"`
	// Unconfirmed lists the planned changes with no reported end. It is empty if the plan is lost too.
	Unconfirmed []string `json:"unconfirmed"`
}

func (e *OutcomeUnknownError) Error() string {
	return fmt.Sprintf("the outcome of the apply is unknown; %d planned changes are unconfirmed", len(e.Unconfirmed))
}

// UnknownError is a failure of the engine that fits no other kind.
type UnknownError struct {
	ExitCode int `json:"exit_code"`
	// Stderr is the end of the engine's standard error, with secrets masked.
	Stderr string `json:"stderr"`
}

func (e *UnknownError) Error() string {
	return fmt.Sprintf("the engine exited with status %d", e.ExitCode)
}
