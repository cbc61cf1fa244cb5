// Package suggest finds the name that a mistyped one was meant to be.
package suggest

import (
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Nearest returns the name closest to given, or "" when none is close.
func Nearest(given string, names []string) string {
	const longest = 256 // the distance takes quadratic time
	if len(given) > longest {
		return ""
	}
	best, least := "", max(3, len(given)/3+1)
	for _, name := range slices.Sorted(slices.Values(names)) {
		if d := levenshtein.Distance(strings.ToLower(given), strings.ToLower(name), nil); d < least {
			best, least = name, d
		}
	}
	return best
}
