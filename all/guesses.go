package all

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// guesses holds the texts that were made up for a plan, each with the root whose output it stands for.
type guesses struct {
	lenders []string
	texts   map[string]string
}

func (g *guesses) add(lender string, made any) {
	const shortest = 8 // a shorter text is in other values by chance
	if g.texts == nil {
		g.texts = map[string]string{}
	}
	g.lenders = append(g.lenders, lender)
	for _, text := range jsontree.Leaves(made) {
		if len(text) >= shortest {
			g.texts[text] = lender
		}
	}
	if object, isMap := made.(map[string]any); isMap && object[placeholderWord] != nil {
		g.texts[placeholderWord] = lender
	}
}

// knownAfter is what is shown in place of a value that comes from those roots.
func knownAfter(lenders ...string) string {
	lenders = slices.Compact(slices.Sorted(slices.Values(lenders)))
	if len(lenders) == 1 {
		return "(known after " + lenders[0] + " is applied)"
	}
	return "(known after " + strings.Join(lenders, " and ") + " are applied)"
}

// replacer puts other words in place of the made-up texts, the longest first.
func (g guesses) replacer(words func(lender string) string) *strings.Replacer {
	var pairs []string
	for _, text := range slices.SortedFunc(maps.Keys(g.texts), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }) {
		pairs = append(pairs, text, words(g.texts[text]))
	}
	return strings.NewReplacer(pairs...)
}

// show says in a text which parts are not known yet.
func (g guesses) show(text string) string {
	return g.replacer(func(lender string) string { return knownAfter(lender) }).Replace(text)
}

// atUnknown returns a copy of a JSON tree, with what change gives at each part that unknown marks.
func atUnknown(value, unknown any, change func(part any) any) any {
	switch marks := unknown.(type) {
	case bool:
		if marks {
			return change(value)
		}
	case []any:
		known, _ := value.([]any)
		changed := make([]any, max(len(known), len(marks)))
		copy(changed, known)
		for i, mark := range marks {
			changed[i] = atUnknown(changed[i], mark, change)
		}
		if jsontree.AnyTrue(marks) {
			return changed
		}
	case map[string]any:
		known, _ := value.(map[string]any)
		changed := map[string]any{}
		maps.Copy(changed, known)
		for key, mark := range marks {
			if jsontree.AnyTrue(mark) {
				changed[key] = atUnknown(changed[key], mark, change)
			}
		}
		if jsontree.AnyTrue(marks) {
			return changed
		}
	}
	return value
}

// vary gives a placeholder of the same form, which differs in every leaf. A list or a map gets another size or other keys.
func vary(made any) any {
	switch made := made.(type) {
	case bool:
		return !made
	case string:
		return varyText(made)
	case []any:
		varied := []any{}
		for _, element := range made {
			varied = append(varied, vary(element))
		}
		if len(made) > 0 {
			varied = append(varied, vary(varied[len(made)-1]))
		}
		return varied
	case map[string]any:
		varied := map[string]any{}
		for key, member := range made {
			varied[strings.ReplaceAll(key, placeholderWord, "other")] = vary(member)
		}
		return varied
	case nil:
		return nil
	}
	number, _ := strconv.Atoi(fmt.Sprint(made)) // any other than a whole number becomes 1
	return number + 1
}

var (
	addressStart = regexp.MustCompile(`^(\d+\.)(\d+)(\.\d+\.\d+.*)$`)
	lastLetter   = regexp.MustCompile(`^(?s)(.*)([0-9A-Za-z])([^0-9A-Za-z]*)$`)
)

// varyText keeps to the kinds of character that the text has, so that what accepts the one mostly accepts the other.
func varyText(text string) string {
	if strings.Contains(text, placeholderWord) {
		return strings.ReplaceAll(text, placeholderWord, "other") + "-2"
	}
	if parts := addressStart.FindStringSubmatch(text); parts != nil {
		number, _ := strconv.Atoi(parts[2]) // it has only digits
		return fmt.Sprint(parts[1], (number+1)%256, parts[3])
	}
	parts := lastLetter.FindStringSubmatch(text)
	if parts == nil {
		return text + "x"
	}
	wraps := map[string]string{"9": "0", "f": "a", "z": "a", "F": "A", "Z": "A"}
	return parts[1] + cmp.Or(wraps[parts[2]], string(parts[2][0]+1)) + parts[3]
}
