package clicmd

// inForeground is false, since the engine needs no help to reach the console.
func inForeground() bool { return false }
