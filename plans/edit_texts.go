package plans

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// longText is the length from which only the changed part of a text is given.
const longText = 120

// compareTexts adds no edit for short texts, which are then given whole.
func (d *differ) compareTexts(at editPath, before, after string) {
	x, isDocument := decodeText(before)
	y, isStillOne := decodeText(after)
	if isDocument && isStillOne {
		at.inText = true
		start := len(d.edits)
		d.compare(at, markedTree{node: x}, markedTree{node: y})
		// A secret may span several of the document's values.
		if d.mask(before) == Masked || d.mask(after) == Masked {
			d.edits = d.edits[:start]
			d.add(at, Edit{Kind: Hidden})
		} else if len(d.edits) == start || !slices.Equal(commentLine.FindAllString(before, -1), commentLine.FindAllString(after, -1)) {
			d.add(at, Edit{Kind: Respelled})
		}
		return
	}
	if max(len(before), len(after)) < longText && !strings.Contains(before+after, "\n") {
		return
	}
	before, _ = d.masked(markedTree{node: before}).(string)
	after, _ = d.masked(markedTree{node: after}).(string)
	switch {
	case before == after:
		d.add(at, Edit{Kind: Hidden})
	case strings.ReplaceAll(before, "\r\n", "\n") == strings.ReplaceAll(after, "\r\n", "\n"):
		d.add(at, Edit{Kind: Rewritten, Lines: []string{" (only the line endings differ)"}})
	default:
		d.add(at, Edit{Kind: Rewritten, Lines: changedLines(before, after)})
	}
}

var (
	commentLine = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	// startsLikeYAML keeps scripts and prose from the parser, which would take some of them.
	startsLikeYAML = regexp.MustCompile(`\A(\s*(#[^!].*|#|---)?\n)*(- |"?[\w./-]+"?:(\s|$))`)
)

// decodeText returns the object or the list that a text holds as JSON or as YAML. It
// reports false for one whose tree would not have all of it, as when a key is repeated.
func decodeText(text string) (tree any, ok bool) {
	const largest = 4 << 20
	start := strings.TrimLeft(text, " \t\r\n")
	switch {
	case len(text) > largest:
		return nil, false
	case strings.HasPrefix(start, "{") || strings.HasPrefix(start, "["):
		tree, err := jsontree.Parse([]byte(text))
		return tree, err == nil && json.Valid([]byte(text)) && countTokens([]byte(text)) == countTokens(jsontree.Marshal(tree))
	case !strings.Contains(strings.TrimSpace(text), "\n") || !startsLikeYAML.MatchString(text):
		return nil, false
	}
	var documents []any
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			if len(documents) == 1 {
				return documents[0], errors.Is(err, io.EOF)
			}
			return documents, errors.Is(err, io.EOF)
		}
		tree, ok := treeOf(&document)
		if !ok {
			return nil, false
		}
		documents = append(documents, tree)
	}
}

func countTokens(text []byte) (count int) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for _, err := decoder.Token(); err == nil; _, err = decoder.Token() {
		count++
	}
	return count
}

// treeOf reports false for aliases and tags, by which one line can change many values or their meaning.
func treeOf(node *yaml.Node) (tree any, ok bool) {
	if node.Kind == yaml.AliasNode || node.Style&yaml.TaggedStyle != 0 {
		return nil, false
	}
	parts := make([]any, len(node.Content))
	for i, inner := range node.Content {
		if parts[i], ok = treeOf(inner); !ok {
			return nil, false
		}
	}
	switch node.Kind {
	case yaml.DocumentNode:
		return parts[0], true
	case yaml.SequenceNode:
		return parts, true
	case yaml.MappingNode:
		object := map[string]any{}
		for i := 0; i+1 < len(parts); i += 2 {
			object[node.Content[i].Value] = parts[i+1]
		}
		return object, 2*len(object) == len(parts)
	}
	if plain, err := jsontree.Parse([]byte(node.Value)); err == nil && node.ShortTag() != "!!str" && json.Valid([]byte(node.Value)) {
		return plain, true
	}
	if node.ShortTag() == "!!null" {
		return nil, true
	}
	return node.Value, true
}

// changedLines gives the lines that differ, each with a neighbour on either side.
func changedLines(before, after string) (lines []string) {
	diff, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), 1) // the edits are its own
	for i, hunk := range diff.Hunks {
		if i > 0 {
			lines = append(lines, "...")
		}
		for _, line := range hunk.Lines {
			sign := map[udiff.OpKind]string{udiff.Delete: "-", udiff.Insert: "+", udiff.Equal: " "}[line.Kind]
			lines = append(lines, sign+strings.TrimSuffix(line.Content, "\n"))
		}
	}
	for i := 1; i < len(lines); i++ {
		if lines[i-1][0] == '-' && lines[i][0] == '+' && max(len(lines[i-1]), len(lines[i])) > longText {
			old, fresh := aroundDifference([]rune(lines[i-1][1:]), []rune(lines[i][1:]))
			lines[i-1] = "-" + old
			lines[i] = "+" + fresh
		}
	}
	return lines
}

// aroundDifference cuts two long lines down to where they differ.
func aroundDifference(a, b []rune) (string, string) {
	const context = 30
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for end < min(len(a), len(b))-start && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	cut := func(line []rune) string {
		text := string(line[max(0, start-context) : len(line)-max(0, end-context)])
		if start > context {
			text = "..." + text
		}
		if end > context {
			text += "..."
		}
		return text
	}
	return cut(a), cut(b)
}
