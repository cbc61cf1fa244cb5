package planjson

import "bytes"

// withoutCopies empties the objects planned_values and prior_state, which repeat
// the values of the changes and are most of the text. encoding/json would go over
// each of their bytes twice, and this leaps from quote to quote.
func withoutCopies(text []byte) []byte {
	var kept, lastString []byte
	depth, keepFrom, dropping := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			end := closingQuote(text, i)
			lastString = text[i+1 : end]
			i = end
		case '{', '[':
			depth++
			isCopy := string(lastString) == "planned_values" || string(lastString) == "prior_state"
			if depth == 2 && text[i] == '{' && isCopy {
				kept = append(kept, text[keepFrom:i+1]...)
				dropping = true
			}
		case '}', ']':
			depth--
			if depth == 1 && dropping {
				keepFrom = i
				dropping = false
			}
		}
	}
	if dropping {
		return text // it is cut short, which the decoder reports
	}
	return append(kept, text[keepFrom:]...)
}

// closingQuote finds the end of the string that opens at start, or else the end of the text.
func closingQuote(text []byte, start int) int {
	for at := start; ; {
		next := bytes.IndexByte(text[at+1:], '"')
		if next < 0 {
			return len(text)
		}
		at += next + 1
		backslashes := at - len(bytes.TrimRight(text[:at], `\`))
		if backslashes%2 == 0 {
			return at
		}
	}
}
