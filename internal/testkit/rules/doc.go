// Package rules has the tests that hold the repository to its own rules.
package rules
