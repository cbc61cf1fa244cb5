// Package hclgen writes a whole configuration from Go values.
//
// Declare blocks on a [Config], in any order, and call [Config.Write]. Each declaration returns an [Expr] that refers
// to it. A Go string is always literal text; only an Expr is code. Mistakes are collected, and come back from Write as
// diagnostics. [Marshal] writes a single value.
//
// # Bodies
//
// The body of a block is a map with string keys, or a struct whose exported fields all have an hcl tag:
//
//	`hcl:"name"`            an attribute; left out if nil
//	`hcl:"name,omitempty"`  also left out if zero or empty
//	`hcl:"name,block"`      a nested block, or one for each element of a slice
//	`hcl:",label"`          a label of the nested block that the struct is
//	`hcl:",remain"`         a map or struct of further entries, as is an embedded struct
//	`hcl:"-"`               nothing
//
// A json tag serves where there is no hcl tag. In a map, a [Block], a slice of them or a [Dynamic] is a nested block.
// Anything else is an attribute, in which maps and structs are objects.
package hclgen
