package redact

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"
)

const (
	base64Letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	// shortestEncoded is the length in base64 of a secret that counts inside other text, with one more letter.
	shortestEncoded = 12
)

var isBase64 = func() (table [256]bool) {
	for _, letter := range []byte(base64Letters) {
		table[letter] = true
	}
	return table
}()

// maskEncoded masks each stretch of base64 whose content has a secret somewhere in it, as a machine's start script may.
func (m *matcher) maskEncoded(text string) string {
	var masked strings.Builder
	copied := 0
	for start, end := 0, 0; start < len(text); start = end + 1 {
		for end = start; end < len(text) && isBase64[text[end]]; {
			end++
		}
		if end-start >= shortestEncoded && m.isInEncoded(text[start:end]) {
			masked.WriteString(text[copied:start] + Mask)
			copied = len(text) - len(strings.TrimLeft(text[end:], "="))
		}
	}
	if copied == 0 {
		return text
	}
	return masked.String() + text[copied:]
}

func (m *matcher) isInEncoded(letters string) bool {
	if m.long.Replace(letters) != letters && !m.isSecretOnceDecoded(letters) {
		return false // the secret stands there in the clear, and is masked alone
	}
	// The stretch may begin with letters of other text, such as the n of \n.
	for skipped := range 4 {
		if m.isSecretOnceDecoded(letters[skipped:]) {
			return true
		}
	}
	return false
}

func (m *matcher) isSecretOnceDecoded(letters string) bool {
	const mostUnpacked = 16 << 20
	content, _ := base64.RawStdEncoding.DecodeString(letters) // it gives what comes before a mistake
	if !bytes.HasPrefix(content, []byte("\x1f\x8b")) {
		return m.mask(string(content)) != string(content)
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return false
	}
	content, _ = io.ReadAll(io.LimitReader(unpacker, mostUnpacked))
	return m.long.Replace(string(content)) != string(content)
}
