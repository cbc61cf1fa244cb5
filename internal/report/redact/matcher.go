package redact

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// matcher finds a fixed list of secrets.
type matcher struct {
	secrets []string
	salt    string
	// long replaces the spellings that count anywhere, and short holds those that count as whole words.
	long  *strings.Replacer
	short map[string]bool
	// wrapped matches secrets that the engine broke across lines at a space. It may be nil.
	wrapped *regexp.Regexp
}

func newMatcher(added []string, ordinaryText func() string, salt string) *matcher {
	const longestWrapped = 256 // regular expressions are slow; longer text is masked line by line
	m := &matcher{salt: salt, short: map[string]bool{}}
	for _, secret := range added {
		m.secrets = append(m.secrets, parts(secret, ordinaryText())...)
	}
	// The mask matches itself, so that masking twice changes nothing.
	long := []string{Mask}
	var patterns []string
	for _, secret := range m.secrets {
		for _, spelling := range spellings(secret) {
			if len(spelling) < wholeWordBelow {
				m.short[spelling] = true
			} else {
				long = append(long, spelling)
			}
		}
		if words := strings.Fields(regexp.QuoteMeta(secret)); len(words) > 1 && len(secret) <= longestWrapped {
			patterns = append(patterns, strings.Join(words, `[\s│]+`))
		}
	}
	slices.SortFunc(long, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, spelling := range slices.Compact(long) {
		pairs = append(pairs, spelling, Mask)
	}
	m.long = strings.NewReplacer(pairs...)
	if patterns != nil {
		m.wrapped, _ = regexp.Compile(strings.Join(patterns, "|"))
	}
	return m
}

// parts returns a secret and the pieces in which the engine may show it: its
// lines, and if it is JSON its strings. It leaves out those that are in the clear.
func parts(secret, ordinaryText string) []string {
	if len(secret) < MinLength || strings.Contains(ordinaryText, secret) {
		return nil
	}
	found := []string{secret}
	tree, _ := jsontree.Parse([]byte(secret))
	pieces := jsontree.Leaves(tree)
	if address, err := url.Parse(secret); err == nil {
		password, _ := address.User.Password()
		pieces = append(pieces, password)
	}
	for line := range strings.Lines(secret) {
		pieces = append(pieces, strings.TrimSpace(line))
	}
	for _, piece := range pieces {
		if piece != secret {
			found = append(found, parts(piece, ordinaryText)...)
		}
	}
	return found
}

// spellings lists how text looks once quoted or encoded.
func spellings(text string) []string {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	asJSON, _ := json.Marshal(text)
	forms := []string{text, base64.StdEncoding.EncodeToString([]byte(text)), url.QueryEscape(text), url.PathEscape(text)}
	for _, quoted := range []string{
		strconv.Quote(text),
		string(asJSON),
		string(jsontree.Marshal(text)),
		string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()),
	} {
		// Twice, for JSON inside a string, which is how a policy looks in a diff.
		forms = append(forms, unquote(quoted), unquote(strconv.Quote(unquote(quoted))))
	}
	return forms
}

func (m *matcher) mask(text string) string {
	if len(m.secrets) == 0 {
		return text
	}
	if m.wrapped != nil && strings.Contains(text, "\n") {
		text = m.wrapped.ReplaceAllStringFunc(text, func(match string) string {
			if strings.Contains(match, "\n") {
				return Mask
			}
			return match // there may be a longer secret around it
		})
	}
	text = m.long.Replace(m.maskEncoded(text))
	if len(m.short) == 0 {
		return text
	}
	// What stands between the masks is searched, since a short secret may be a word of the mask.
	between := strings.Split(text, Mask)
	for i := range between {
		between[i] = m.maskWords(between[i])
	}
	return strings.Join(between, Mask)
}

func (m *matcher) maskWords(text string) string {
	var masked strings.Builder
	copied := 0
	for start := 0; start < len(text); start++ {
		if start < copied || insideWord(text, start) && !afterEscape(text, start) {
			continue
		}
		for end := min(start+wholeWordBelow-1, len(text)); end >= start+MinLength; end-- {
			if !insideWord(text, end) && m.short[text[start:end]] {
				masked.WriteString(text[copied:start] + Mask)
				copied = end
				break
			}
		}
	}
	return masked.String() + text[copied:]
}

// insideWord reports whether there is a letter or a digit on both sides of a position.
func insideWord(text string, i int) bool {
	inWord := func(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' }
	return 0 < i && i < len(text) && inWord(text[i-1]) && inWord(text[i])
}

// afterEscape reports whether a position follows something like \n, %20 or \u003e.
func afterEscape(text string, i int) bool {
	return i >= 2 && text[i-2] == '\\' || i >= 3 && text[i-3] == '%' || i >= 6 && text[i-6:i-4] == `\u`
}

var instanceKey = regexp.MustCompile(`\["(?:[^"\\]|\\.)*"\]`)

// maskKeys ends each masked key with a keyed hash of the real one, which keeps it apart from the others.
func (m *matcher) maskKeys(text string) string {
	if len(m.secrets) == 0 {
		return text
	}
	return instanceKey.ReplaceAllStringFunc(text, func(key string) string {
		masked := m.mask(key)
		if masked == key {
			return key
		}
		mac := hmac.New(sha256.New, []byte(m.salt))
		mac.Write([]byte(key))
		return fmt.Sprintf(`%s %.6x"]`, strings.TrimSuffix(masked, `"]`), mac.Sum(nil))
	})
}
