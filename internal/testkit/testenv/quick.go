//go:build !full

package testenv

// FullOr is for a slow test. A run without the build tag full gets the one engine.
func FullOr(_ []Engine, one Engine) []Engine { return []Engine{one} }
