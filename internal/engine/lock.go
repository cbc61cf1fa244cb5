package engine

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
)

var (
	lockField  = regexp.MustCompile(`(?m)^\s*(ID|Path|Operation|Who|Created): +(.*?)\s*$`)
	lockHolder = regexp.MustCompile(`already locked:\s+ID=(\S+)`)
	serviceID  = regexp.MustCompile(`\(lock\s+ID:\s+"([^"]+)"\)`)
)

// parseLock reads the holder from a lock error. A remote service, the pg backend, and
// http on older engines describe the lock that they asked for instead, which is left out.
func parseLock(text, backend string) *diags.StateLockedError {
	if id := serviceID.FindStringSubmatch(text); id != nil {
		return &diags.StateLockedError{ID: id[1]}
	}
	_, info, _ := strings.Cut(text, "Lock Info:")
	fields := map[string]string{}
	for _, field := range lockField.FindAllStringSubmatch(info, -1) {
		fields[field[1]] = field[2]
	}
	if holder := lockHolder.FindStringSubmatch(text); holder != nil && holder[1] != fields["ID"] {
		return &diags.StateLockedError{ID: holder[1]}
	}
	if backend == "pg" {
		return &diags.StateLockedError{}
	}
	created, _ := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", fields["Created"])
	return &diags.StateLockedError{ID: fields["ID"], Who: fields["Who"], Created: created.UTC(), Operation: fields["Operation"], Path: fields["Path"]}
}

// TakesLockAs reports whether a lock that the step took could name that operation. Each edit has a name of its own.
func (s Step) TakesLockAs(operation string) bool {
	own := map[string]Step{"OperationTypePlan": Plan, "OperationTypeApply": Apply, "OperationTypeRefresh": Other}
	return operation != "" && s == cmp.Or(own[operation], Edit)
}
