package engine

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// The engine's errors have no codes, so these are their words. Each is held by a
// test that produces the real failure on every pinned engine.
var (
	locked = regexp.MustCompile(`Error acquiring the state lock|Error locking state|failed to lock`)
	// An engine that cannot reach its backend also fails to lock. These show that somebody holds the lock.
	held = regexp.MustCompile(`(?i)already locked|resource temporarily unavailable|locked a portion|used by another process|ConditionalCheckFailed|PreconditionFailed|ConditionalRequestConflict|` +
		`conditionNotMet|OTSConditionCheckFail|IfNoneMatchFailed|lease ?already|lock file \S+ exists|\(lock ID:|Error message: Lock Info:`)
	stale    = regexp.MustCompile(`^Saved plan (is stale|does not match the given state)`)
	tooOld   = regexp.MustCompile(`^Unsupported \w+ Core version|^Incompatible module|^Unsupported state file format|^Invalid legacy provider address|(plan file|state snapshot) was created by`)
	migrate  = regexp.MustCompile(`^Backend configuration changed|^Backend initialization required|ask approval for state migration|asking for (state migration|confirmation)|Migrating from (HCP Terraform|Terraform Cloud|cloud)`)
	install  = regexp.MustCompile(`^(Failed to (query available provider packages|resolve provider packages|install provider|validate installed provider|load plugin schemas)|Incompatible provider version|Inconsistent dependency lock file|Required plugins are not installed|Provider dependency changes detected|Invalid provider registry host|Error while installing)|there is no package for|does not match any of the checksums`)
	argument = regexp.MustCompile(`^(Invalid value for (input )?variable|Failed to parse command-line flags|Invalid target|Invalid exclude|Value for undeclared variable|Can't change variable|Mismatch between input and plan|Ephemeral variable|Failed to read plan from plan file|Cannot apply incomplete plan|Target generated file already exists|Output ".*" not found|(Run variables|Custom parallelism values|\w+ a (saved|generated) plan) (is|are) currently not supported)|(workspaces|named states) not supported`)
	mistake  = regexp.MustCompile(`^(No configuration files|Cycle:|Unreadable module directory|Invalid |Missing required|Unsupported (argument|block))`)
	unsaved  = regexp.MustCompile(`^Failed to (save state|persist state to backend|create local state file)`)
	variable = regexp.MustCompile(`variable "([^"]+)"`)

	uninitialised = regexp.MustCompile(`^(Backend initialization required|Inconsistent dependency lock file|Required plugins are not installed|Module not installed|Module source has changed|Module version requirements have changed|Missing required provider|.* initialization required)|there is no package for|unavailable provider "`)
	contended     = regexp.MustCompile(`(?i)already locked for workspace creation|duplicate key value violates unique constraint "pg_`)
	noWorkspace   = regexp.MustCompile(`Currently selected workspace ".*" does not exist`)
	probedFreely  = regexp.MustCompile(`Invalid target address|No state file was found`)
	noSavedPlans  = regexp.MustCompile(`^Saving a generated plan is currently not supported`)
)

func matches(pattern *regexp.Regexp, d diags.Diagnostic) bool {
	// A provider's own words are never taken for the engine's.
	return d.Severity != diags.SeverityWarning && d.Address == "" &&
		pattern.MatchString(d.Summary+" "+strings.Join(strings.Fields(d.Detail), " "))
}

func anyMatches(pattern *regexp.Regexp, problems diags.Diagnostics) bool {
	return slices.ContainsFunc(problems, func(d diags.Diagnostic) bool { return matches(pattern, d) })
}

// NeedsInit reports whether init may cure the errors.
func NeedsInit(problems diags.Diagnostics) bool { return anyMatches(uninitialised, problems) }

// Contended reports whether the backend was briefly busy with another workspace.
// PostgreSQL has one lock for creating workspaces, which -lock-timeout does not cover.
func Contended(problems diags.Diagnostics) bool { return anyMatches(contended, problems) }

// LacksWorkspace reports whether init stopped at a workspace that does not exist yet.
func LacksWorkspace(problems diags.Diagnostics) bool { return anyMatches(noWorkspace, problems) }

// RefusesSavedPlans reports whether the backend cannot plan to a file.
func RefusesSavedPlans(problems diags.Diagnostics) bool { return anyMatches(noSavedPlans, problems) }

// WithoutStateAdvice drops the engine's advice on errored.tfstate, which tfrun may have moved.
func WithoutStateAdvice(problems diags.Diagnostics) diags.Diagnostics {
	return slices.DeleteFunc(problems, func(d diags.Diagnostic) bool { return d.Summary == "Failed to persist state to backend" })
}

// WithoutUnmanagedWarning drops init's warning of providers that it was told to attach to.
func WithoutUnmanagedWarning(problems diags.Diagnostics) diags.Diagnostics {
	return slices.DeleteFunc(problems, func(d diags.Diagnostic) bool { return d.Summary == "Unmanaged providers are in effect" })
}

// RefusesBackend reports whether init found the backend's settings changed.
func RefusesBackend(problems diags.Diagnostics) bool { return anyMatches(migrate, problems) }

// Stale reports whether a saved plan was refused because the state has changed.
func Stale(problems diags.Diagnostics) bool { return anyMatches(stale, problems) }

// ProbeFoundNoLock reports whether the error of [Commands.ProbeLock] shows that it got the lock.
func ProbeFoundNoLock(err error) bool { return err == nil || probedFreely.MatchString(err.Error()) }

// BackendChanged is the refusal of a changed backend, with both ways forward.
func BackendChanged(what string) diags.Diagnostic {
	return diags.Diagnostic{
		Severity: diags.SeverityError,
		Summary:  "The backend has changed",
		Detail: what + " Nothing was moved. Choose one:\n" +
			"  - `tfrun init -migrate-state` copies the state to the new backend. Where nobody can confirm that, add -force-copy, which overwrites any state there.\n" +
			"  - `tfrun init -reconfigure` uses the new backend as it is, and leaves the state behind.",
		Cause: &diags.BackendChangedError{},
	}
}

// Place is where a call was made: the root module, and the type of its backend.
type Place struct {
	Dir, Backend string
	// VariableOfRule names the root module's variable that has a validation rule at a place. It may be nil.
	VariableOfRule func(file string, line, column int) string
}

// failure is what is known of a failed call besides its diagnostics.
type failure struct {
	Place
	Applying bool
	// Resources holds the addresses whose operation or refresh did not complete.
	Resources map[string]bool
	// Unknown is the cause of an error that fits no other.
	Unknown *diags.UnknownError
}

func unknownError(code int, stderr string) *diags.UnknownError {
	return &diags.UnknownError{ExitCode: code, Stderr: Tail(stripColour(stderr))}
}

func silentFailure(code int) diags.Diagnostic {
	return diags.Diagnostic{Severity: diags.SeverityError, Summary: "The engine failed without saying why", Detail: fmt.Sprintf("Its exit status was %d.", code)}
}

// classify gives each error that has no cause a typed one.
func classify(problems diags.Diagnostics, f failure) {
	missing := &diags.MissingVariableError{}
	invalid := &diags.InvalidVariableError{}
	failed := &diags.ResourceFailedError{Addresses: slices.Sorted(maps.Keys(f.Resources))}
	for i := range problems {
		d := &problems[i]
		inCall := d.Snippet != nil && strings.HasPrefix(d.Snippet.Context, "module ")
		ofProvider := strings.Contains(d.Address, `provider["`)
		switch name, reason := f.invalidVariable(*d); {
		case d.Severity == diags.SeverityWarning || d.Cause != nil:
		case name != "":
			invalid.Add(name, reason)
			d.Cause = invalid
		case blameEncoding(d, f.Dir):
		case matches(unsaved, *d): // the run adds the error that says where the state is kept
		case matches(locked, *d) && matches(held, *d):
			d.Cause = parseLock(d.Summary+"\n"+d.Detail, f.Backend)
		case matches(stale, *d):
			d.Cause = &diags.StalePlanError{}
			d.Detail += " Nothing was changed. Plan again, and review the new plan."
		case matches(tooOld, *d):
			d.Cause = &diags.EngineVersionError{}
		case matches(migrate, *d):
			*d = BackendChanged("The backend's settings differ from those that the folder was initialised with, or there is state to move to it.")
		case matches(install, *d):
			d.Cause = &diags.ProviderInstallError{}
		case d.Summary == "No value for required variable":
			if name := variable.FindStringSubmatch(d.Detail); name != nil {
				missing.Names = append(missing.Names, name[1])
			}
			d.Cause = missing
		case matches(argument, *d) && !inCall:
			d.Cause = &diags.InvalidArgumentsError{}
		case d.Address != "" && !ofProvider && (f.Applying || f.Resources[d.Address]):
			if !f.Resources[d.Address] && !slices.Contains(failed.Addresses, d.Address) {
				failed.Addresses = append(failed.Addresses, d.Address)
			}
			d.Cause = failed
		case f.Applying && len(f.Resources) > 0:
			d.Cause = failed
		case d.Range != nil && !ofProvider || mistake.MatchString(d.Summary):
			d.Cause = &diags.InvalidConfigError{}
		default:
			d.Cause = f.Unknown
		}
	}
}

// blameEncoding replaces an error that comes of a file's encoding. The engine takes
// a BOM before native syntax, and fails on one before JSON and on UTF-16.
func blameEncoding(d *diags.Diagnostic, dir string) bool {
	if d.Range == nil {
		return false
	}
	name := d.Range.Filename
	encoding := textfile.Encoding(files.Resolve(dir, name))
	if encoding != "UTF-16" && (encoding == "" || !strings.HasSuffix(name, ".json") || d.Range.Start.Byte > 3) {
		return false
	}
	start := diags.Pos{Line: 1, Column: 1}
	*d = diags.Diagnostic{
		Severity: diags.SeverityError,
		Summary:  "File is saved as " + encoding,
		Detail:   "The engine reads " + name + " by itself, and cannot read this encoding. Save it as UTF-8 without a BOM.",
		Range:    &diags.Range{Filename: name, Start: start, End: start},
		Cause:    &diags.InvalidConfigError{},
	}
	return true
}

// RefusedToBegin reports whether an apply stopped at a held lock or a stale plan, before it did anything.
func RefusedToBegin(problems diags.Diagnostics) bool {
	return anyMatches(locked, problems) || Stale(problems)
}
