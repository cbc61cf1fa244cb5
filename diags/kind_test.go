package diags_test

import (
	"errors"
	"testing"

	"github.com/tfrun-sdk/tfrun/diags"
)

// Each kind wins over all those that are listed before it here.
func TestEveryKindInOrder(t *testing.T) {
	var all error
	for _, c := range []struct {
		err  error
		kind diags.Kind
	}{
		{&diags.UnknownError{}, diags.KindUnknown},
		{&diags.ResourceFailedError{}, diags.KindResourceFailed},
		{&diags.MissingVariableError{}, diags.KindMissingVariable},
		{&diags.InvalidConfigError{}, diags.KindInvalidConfig},
		{&diags.ProviderInstallError{}, diags.KindProviderInstall},
		{&diags.BackendChangedError{}, diags.KindBackendChanged},
		{&diags.StalePlanError{}, diags.KindStalePlan},
		{&diags.WrongWorkspaceError{}, diags.KindWrongWorkspace},
		{&diags.StateLockedError{}, diags.KindStateLocked},
		{&diags.EngineVersionError{}, diags.KindEngineVersion},
		{&diags.InvalidArgumentsError{}, diags.KindInvalidArguments},
		{&diags.EngineKilledError{}, diags.KindEngineKilled},
		{&diags.StateNotSavedError{}, diags.KindStateNotSaved},
	} {
		all = errors.Join(all, c.err)
		if got := diags.KindOf(diags.CausesOf(all).Err()); got != c.kind {
			t.Errorf("got %s, want %s", got, c.kind)
		}
	}
}
