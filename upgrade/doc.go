// Package upgrade moves a tree of configurations to another engine version, or
// from Terraform to OpenTofu.
//
// [Tree.Run] finds the root modules and the local modules that they share, works
// out the edits to required_version and to version files, and rehearses them: in
// a private copy of the tree, the target engine initialises, validates and plans
// each root. Each root gets a [Verdict]. Nothing else happens unless [Args] asks
// for the edits to be written, or for the plans to be applied.
package upgrade
