// Package arguments holds the options of each command as typed structs, and
// parses command lines into them. It does no I/O.
//
// A host fills the same struct that a parser does, and the same validation runs
// on both. The zero value of every struct is the safe default, so options that
// the engine has on by default are named for turning them off, such as
// [State.NoLock] for -lock=false.
//
// Each flag is declared once, as a [Flag] of its group. Parsing, help and the
// engine's command line all come from that declaration.
package arguments
