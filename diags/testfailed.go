package diags

// TestFailedError means that the engine's tests ran, and that some did not pass.
type TestFailedError struct {
	// Failed counts the runs with a false assertion, and Errored those that could not be made.
	Failed  int `json:"failed"`
	Errored int `json:"errored"`
}

func (*TestFailedError) Error() string { return "tests failed" }
