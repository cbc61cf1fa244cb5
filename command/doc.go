// Package command runs Terraform or OpenTofu. Each command is a struct with a
// Run method: [Plan], [Apply] and [Destroy]; the smaller [Init], [Validate],
// [Output], [Show], [State] and [Version]; and, for runs that began earlier,
// [Runs], [Attach], [PushState] and [Unlock]. The rest of the engine is here too,
// such as [Import], [StateMove], [Workspaces] and [Test], and [Exec] runs whatever
// has no struct.
//
// A command keeps nothing between runs and touches nothing of the process, so
// any number can run at once. Run always returns a result, with an error too;
// errors.As finds the types of package diags in that error.
//
// Ending the context interrupts the engine once and waits while it saves state
// and releases its lock. If the host dies instead, the engine carries on, and
// [Attach] gives the result later.
package command
