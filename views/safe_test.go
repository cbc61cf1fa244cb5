package views_test

import (
	"testing"

	"github.com/tfrun-sdk/tfrun/views"
)

func TestSafeTextAndLine(t *testing.T) {
	const text = "a\x1b[2J\n\tb"
	if got := views.SafeText(text); got != `a\u001b[2J`+"\n\tb" {
		t.Errorf("SafeText gives %q", got)
	}
	if got := views.SafeLine(text); got != `a\u001b[2J\n\tb` {
		t.Errorf("SafeLine gives %q", got)
	}
}
