//go:build !linux

package engine

// findLeader trusts the recorded pid, which is asked for only while the engine runs.
func findLeader(id identity) int { return id.PID }

// killMarked does nothing: with no way to read the marker, a pid proves nothing
// once the engine is gone.
func killMarked(identity) {}

// behind cannot see what a launcher has started, so that must pass signals on.
func behind(_ string, pid int) int { return pid }
