// Package inputs reads the files and values that a user gives to a run, finds
// the secrets among them, and writes private copies in the form that the engine
// takes.
package inputs
