// Package roots describes the root modules of a repository: which there are, what
// each needs from the others, and which of them a change touches. Package all runs
// them on one machine, and the fleet on many. docs/repository.md is the manual.
package roots
