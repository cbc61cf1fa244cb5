package command

import (
	"time"
)

// Retry has an apply try again after a failure of its plan or apply step. The zero value never does.
//
// Each try plans anew, within the one run. Approve is asked once: a later plan is
// applied only if it holds nothing but what is left of the approved one, and
// otherwise the run fails. It may replace an object that this run left tainted.
// Under AutoApprove every plan is approved.
//
// A run that was cancelled, whose engine was killed, or whose state was not saved
// is never tried again. A saved plan and State.OutPath cannot be used with Retry.
type Retry struct {
	// Times is how many tries may follow the first.
	Times int
	// Wait comes before the second try, and doubles for each later one up to five minutes.
	Wait time.Duration
	// Transient reports whether a failure is worth another try. It gets the error
	// that Run would return. It must be set if Times is.
	Transient func(err error) bool
}
