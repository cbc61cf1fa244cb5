// Package plans holds a saved plan as Go values: its [Header], read from the
// file itself, and its contents, read from the engine's `show -json`.
//
// Attribute and output values are of type [Value], which masks its sensitive
// parts however it is printed, until a host asks for them with [Value.Reveal].
package plans
