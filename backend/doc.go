// Package backend works out where a run's state lives, and what must happen
// before the run, from the folder's configuration ([FromConfig]) or from a saved
// plan ([FromPlan]). It reads files and changes none; package command acts on
// what it finds.
package backend
