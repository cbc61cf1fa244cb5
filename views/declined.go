package views

// DeclinedError is [ErrDeclined] with the approver's reason.
type DeclinedError struct {
	Reason string
}

func (e *DeclinedError) Error() string { return ErrDeclined.Error() + ": " + e.Reason }

// Unwrap returns [ErrDeclined].
func (e *DeclinedError) Unwrap() error { return ErrDeclined }
