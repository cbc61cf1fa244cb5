package views

import "github.com/tfrun-sdk/tfrun/internal/sys/safetext"

// SafeText makes text safe to print on a terminal, by spelling out every control
// character other than newline and tab. Use it for whatever came from a
// configuration, a provider or a state.
func SafeText(text string) string { return safetext.Terminal(text) }

// SafeLine is [SafeText] for text that must stay on one line, such as a table's
// cell. It spells out newlines and tabs too.
func SafeLine(text string) string { return safetext.Line(text) }
