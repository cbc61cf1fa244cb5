package all

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/project/static"
)

// pattern is a planned value with gaps where it is not known yet. Its JSON form is part of a
// folder of saved plans, which may be encrypted, so it has only the hashes of values.
type pattern struct {
	// Kind is "any", "text", "plain", "object" or "list".
	Kind string `json:"kind"`
	// Hash is that of a plain value. Pieces are the parts of a text before, between and after its gaps.
	Hash     string             `json:"hash,omitempty"`
	Pieces   []piece            `json:"pieces,omitempty"`
	Members  map[string]pattern `json:"members,omitempty"`
	Elements []pattern          `json:"elements,omitempty"`
	// Open says that the object or the list may have more.
	Open bool `json:"open,omitempty"`
	// Guessed says that a placeholder reaches it, or some part of it.
	Guessed bool `json:"guessed,omitempty"`
}

type piece struct {
	Length int    `json:"length"`
	Hash   string `json:"hash"`
}

func piecesOf(textWithGaps string) (pieces []piece) {
	for text := range strings.SplitSeq(textWithGaps, static.Unknown) {
		pieces = append(pieces, piece{len(text), checksum([]byte(text))})
	}
	return pieces
}

func (p piece) isAt(text string, at int) bool {
	return at >= 0 && at+p.Length <= len(text) && checksum([]byte(text[at:at+p.Length])) == p.Hash
}

// fitsText reports whether the text starts with the first piece, ends with the last, and has the others between.
func (p pattern) fitsText(text string) bool {
	at := 0
	for i, each := range p.Pieces {
		if i == len(p.Pieces)-1 {
			at = max(at, len(text)-each.Length)
		}
		for i > 0 && at < len(text) && !each.isAt(text, at) {
			at++
		}
		if !each.isAt(text, at) {
			return false
		}
		at += each.Length
	}
	return at == len(text)
}

// notKnown stands in a JSON tree for what the engine knows only after the apply.
const notKnown = static.Unknown

// comparison finds the gaps in a value, from two plans that were made with different placeholders. What
// differs between the two comes from one, however it was worked out.
type comparison struct {
	// gaps and otherGaps put a gap in place of each plan's made-up texts, and words what is shown for the first's.
	gaps, otherGaps, words *strings.Replacer
	// whole is shown for a value in which no made-up text can be found.
	whole string
	// alone says that there is no second plan, so both values are the first's, and only the texts tell.
	alone bool
}

// compare also returns the value to show. That keeps the first value's indexes, which its sensitive marks go by.
func (c comparison) compare(a, b any) (p pattern, shown any) {
	object, isObject := a.(map[string]any)
	otherObject, otherIsObject := b.(map[string]any)
	list, isList := a.([]any)
	otherList, otherIsList := b.([]any)
	text, isText := a.(string)
	otherText, _ := b.(string)
	switch {
	case isObject && otherIsObject:
		return c.compareObjects(object, otherObject)
	case isList && otherIsList:
		return c.compareLists(list, otherList)
	case a == notKnown:
		return pattern{Kind: "any"}, nil
	case isText && (c.alone || text != otherText) && c.gaps.Replace(text) != text && c.gaps.Replace(text) == c.otherGaps.Replace(otherText):
		if c.gaps.Replace(text) == static.Unknown {
			return pattern{Kind: "any", Guessed: true}, c.words.Replace(text)
		}
		return pattern{Kind: "text", Pieces: piecesOf(c.gaps.Replace(text)), Guessed: true}, c.words.Replace(text)
	case !reflect.DeepEqual(a, b):
		return pattern{Kind: "any", Guessed: true}, c.whole
	}
	return pattern{Kind: "plain", Hash: digest(a)}, a
}

func (c comparison) compareObjects(a, b map[string]any) (pattern, any) {
	p, shown := pattern{Kind: "object", Members: map[string]pattern{}}, map[string]any{}
	for name, member := range a {
		if other, inBoth := b[name]; inBoth {
			p.Members[name], shown[name] = c.compare(member, other)
			p.Guessed = p.Guessed || p.Members[name].Guessed
		}
	}
	if len(p.Members) < max(len(a), len(b)) {
		p.Open, p.Guessed = true, true
		shown[c.whole] = c.whole
	}
	return p, shown
}

// compareLists pairs the equal elements first, since a set is sorted by its values. It pairs the rest in order.
func (c comparison) compareLists(a, b []any) (pattern, any) {
	rest := slices.Clone(b)
	hasTwin := make([]bool, len(a))
	for i, element := range a {
		if at := slices.IndexFunc(rest, func(other any) bool { return reflect.DeepEqual(element, other) }); at >= 0 {
			hasTwin[i] = true
			rest = slices.Delete(rest, at, at+1)
		}
	}
	p, shown := pattern{Kind: "list", Open: len(a) != len(b), Guessed: len(a) != len(b)}, []any{}
	for i, element := range a {
		other := element
		if !hasTwin[i] && p.Open {
			shown = append(shown, c.whole)
			continue
		} else if !hasTwin[i] {
			other, rest = rest[0], rest[1:]
		}
		part, shownPart := c.compare(element, other)
		p.Elements = append(p.Elements, part)
		p.Guessed = p.Guessed || part.Guessed
		shown = append(shown, shownPart)
	}
	if p.Open && !slices.Contains(hasTwin, false) {
		shown = append(shown, c.whole)
	}
	return p, shown
}

// fits reports whether a value differs from the pattern only in its gaps.
func (p pattern) fits(value any) bool {
	switch p.Kind {
	case "any":
		return true
	case "text":
		text, isText := value.(string)
		return isText && p.fitsText(text)
	case "object":
		object, isObject := value.(map[string]any)
		isWrong := func(name string) bool { return !p.Members[name].fits(object[name]) }
		isExtra := func(name string) bool { return !p.Open && p.Members[name].Kind == "" }
		return isObject && !slices.ContainsFunc(slices.Collect(maps.Keys(p.Members)), isWrong) && !slices.ContainsFunc(slices.Collect(maps.Keys(object)), isExtra)
	case "list":
		list, isList := value.([]any)
		return isList && (slices.EqualFunc(p.Elements, list, pattern.fits) || p.fitsInAnyOrder(list))
	}
	return p.Hash == digest(value)
}

// fitsInAnyOrder is for a set, whose order changes as its gaps are filled. The elements that have no gap choose first.
func (p pattern) fitsInAnyOrder(list []any) bool {
	rest := slices.Clone(list)
	for _, withGaps := range []bool{false, true} {
		for _, element := range p.Elements {
			if element.hasGap() != withGaps {
				continue
			}
			at := slices.IndexFunc(rest, element.fits)
			if at < 0 {
				return false
			}
			rest = slices.Delete(rest, at, at+1)
		}
	}
	return p.hasGap() && (p.Open || len(rest) == 0)
}

func (p pattern) hasGap() bool {
	return p.Guessed || p.Kind == "any" || slices.ContainsFunc(p.Elements, pattern.hasGap) || slices.ContainsFunc(slices.Collect(maps.Values(p.Members)), pattern.hasGap)
}

// unknown gives the marks of the parts that are not known, in the engine's form.
func (p pattern) unknown() any {
	switch {
	case p.Kind == "any" || p.Kind == "text" || p.Open:
		return true
	case p.Kind == "object":
		marks := map[string]any{}
		for name, member := range p.Members {
			marks[name] = member.unknown()
		}
		return marks
	case p.Kind == "list":
		marks := []any{}
		for _, element := range p.Elements {
			marks = append(marks, element.unknown())
		}
		return marks
	}
	return false
}
