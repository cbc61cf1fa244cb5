// Package state reads a state file of format 1, 2, 3 or 4 into one model, with no engine or provider, and answers
// queries about it.
//
// [Read] and [ReadFile] give a [State]; the command package gets one from a folder's backend. [State.Query] picks
// values out of it, and [State.Hosts] finds the network addresses of its machines. [Address] names modules and
// resources throughout tfrun.
//
// Nothing here changes a State after it is read, so goroutines can share one.
package state
