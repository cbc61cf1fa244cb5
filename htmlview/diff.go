package htmlview

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/report/diffmarks"
)

// diffPart is some lines of the engine's diff that have one colour.
type diffPart struct {
	// Anchor is set on the title of an object's change.
	Class, Anchor, Text string
}

var (
	// changeTitle takes the address and the deposed key. The title of drift has other words.
	changeTitle = regexp.MustCompile(`^  # ((?:[^ "]|"(?:[^"\\]|\\.)*")+) (?:\(deposed object (\w+)\) )?(?:will |must |is tainted|has moved to (.+))`)
	diffClasses = map[string]string{"+": "create", "-": "delete", "~": "update", "-/+": "replace", "+/-": "replace"}
)

// anchor gives an id that is safe in a link, whatever the names are.
func anchor(names ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(names, "\x00")))
	return fmt.Sprintf("at-%x", sum[:8])
}

func partsOf(root, diff string) (parts []diffPart) {
	var open diffPart
	var text strings.Builder
	flush := func() {
		if open.Text = text.String(); open.Text != "" {
			parts = append(parts, open)
		}
		text.Reset()
	}
	for line, length := range diffmarks.Lines(strings.Trim(diff, "\n")) {
		part := diffPart{Class: diffClasses[strings.TrimSpace(line[:length])]}
		if title := changeTitle.FindStringSubmatch(line[:min(len(line), 4096)]); title != nil {
			part = diffPart{Class: "title", Anchor: anchor(root, cmp.Or(title[3], title[1]), title[2])}
		}
		if part.Class != open.Class || part.Anchor != open.Anchor {
			flush()
			open = part
		}
		if diff != "" {
			text.WriteString(line + "\n")
		}
	}
	flush()
	return parts
}
