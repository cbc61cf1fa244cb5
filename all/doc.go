// Package all plans, applies and destroys the root modules of a repository on one machine,
// in the order of their dependencies. Package roots finds them, and package command runs
// each. docs/repository.md is the manual.
//
// The Host's Dir is the repository's folder. Its View gets the events of every root, each
// with Meta.Root set. Its callbacks, such as AskVariable, may be called by several roots at once.
package all
