package diags

// Failure returns an [*Error] that has one diagnostic. The cause may be nil.
func Failure(cause error, summary, detail string) error {
	var problems Diagnostics
	problems.Fail(cause, summary, detail)
	return problems.Err()
}
