// Package diags collects the problems of a run and turns them into errors that
// a host can inspect by type.
//
// A [Diagnostics] value accumulates errors and warnings from HCL, from the
// engine and from Go code, so that a run reports every problem it can find
// rather than the first. [Diagnostics.Err] converts it to an [*Error], through
// which [errors.As] reaches typed causes such as [*StateLockedError].
package diags
