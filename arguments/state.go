package arguments

import (
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/flagvalue"
)

// State says how the state is locked and, for the local backend, where it is.
// Paths are relative to the run's folder.
type State struct {
	NoLock bool
	// LockTimeout is how long to wait for a held lock. Under AutoApprove it is
	// also how long a plan that went stale is made again.
	LockTimeout time.Duration
	Path        string
	OutPath     string
	// BackupPath is "-" for no backup.
	BackupPath string
}

// Flags declares the group's flags.
func (s *State) Flags() []Flag {
	locking := []string{"init", "plan", "apply"}
	return []Flag{
		{Name: "lock", Argument: "false", Steps: locking, Value: flagvalue.Not(&s.NoLock), Help: "Run without the state lock. Unsafe if anything else may run."},
		{Name: "lock-timeout", Argument: "DURATION", Steps: locking, Value: flagvalue.Duration(&s.LockTimeout), Help: "Wait this long for a held lock."},
		{Name: "state", Argument: "PATH", Steps: []string{"plan", "apply", "output"}, Value: flagvalue.String(&s.Path), Help: "Use this state file. Local backend only."},
		{Name: "state-out", Argument: "PATH", Steps: toApply, Value: flagvalue.String(&s.OutPath), Help: "Write the new state to another file. Local backend only."},
		{Name: "backup", Argument: "PATH", Steps: toApply, Value: flagvalue.String(&s.BackupPath), Help: `Keep the old state here, or nowhere for "-". Local backend only.`},
	}
}

func (s State) validate() (problems diags.Diagnostics) {
	if s.LockTimeout < 0 {
		problems.Add(invalid("Invalid value for -lock-timeout", "The timeout cannot be negative."))
	}
	return problems
}
