// Package wildcard matches text against a pattern in which only * is special.
package wildcard

import (
	"path"
	"strings"
)

// starOnly escapes the other characters that path.Match treats specially. It would stop * at a slash.
var starOnly = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `?`, `\?`, "/", "\x00")

// Match reports whether text fits the pattern, in which * stands for any text.
func Match(pattern, text string) bool {
	ok, _ := path.Match(starOnly.Replace(pattern), strings.ReplaceAll(text, "/", "\x00"))
	return ok
}
