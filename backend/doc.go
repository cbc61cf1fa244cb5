// Package backend works out which state a run acts on, and what must happen
// before the run, from the folder's configuration ([FromConfig]) or from a saved
// plan ([FromPlan]). It reads files and changes none; package command acts on
// what it finds.
//
// A state is known by its [StateID], and never by a folder or by the text of its settings.
package backend
