// Package safetext writes untrusted text so that a terminal or a Markdown
// renderer shows it and does not act on it.
package safetext

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

func unsafe(r rune) bool {
	if ' ' <= r && r <= '~' || r == '\n' || r == '\t' {
		return false
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// Terminal spells out control characters other than newline and tab.
func Terminal(s string) string {
	s = strings.ToValidUTF8(strings.ReplaceAll(s, "\r\n", "\n"), "\ufffd")
	if !strings.ContainsFunc(s, unsafe) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unsafe(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Line is Terminal for text that must stay on one line.
func Line(s string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(Terminal(s))
}

var backticks = regexp.MustCompile("`+")

func fence(s string, least int) string {
	for _, run := range backticks.FindAllString(s, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// Code gives a Markdown code span. Unlike backslash escapes, it also keeps
// mentions and bare links inert.
func Code(s string) string {
	s = Line(s)
	f := fence(s, 1)
	if s == "" || len(f) > 1 {
		s = " " + s + " "
	}
	return f + s + f
}

// Cell gives a code span for a Markdown table cell.
func Cell(s string) string {
	return strings.ReplaceAll(Code(s), "|", `\|`)
}

// Block gives a fenced Markdown code block, with a final newline.
func Block(language, s string) string {
	s = strings.TrimRight(Terminal(s), "\n")
	f := fence(s, 3)
	return f + language + "\n" + s + "\n" + f + "\n"
}
