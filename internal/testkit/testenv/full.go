//go:build full

package testenv

// FullOr is for a slow test. A run under the build tag full gets all the engines.
func FullOr(all []Engine, _ Engine) []Engine { return all }
