package journal

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Request is what a command was asked to do, as keyed hashes, so that it shows no value.
// Its JSON form is stored: in journals, and in the records of commands over many roots.
type Request struct {
	Salt string `json:"salt"`
	// Parts is keyed by the words for each part, such as `variable "size"`.
	Parts map[string][]byte `json:"parts"`
}

// NewRequest returns one with no parts. Only requests with the same salt can be compared.
func NewRequest(salt string) Request { return Request{Salt: salt, Parts: map[string][]byte{}} }

// Add records the value of a part.
func (r Request) Add(part string, value any) {
	mac := hmac.New(sha256.New, []byte(r.Salt))
	mac.Write(jsontree.Marshal(value))
	r.Parts[part] = mac.Sum(nil)
}

// Keyed returns the texts as hashes under the request's salt.
func (r Request) Keyed(texts map[string]string) map[string]string {
	keyed := map[string]string{}
	for name, text := range texts {
		keyed[name] = shortHash(r.Salt + text)
	}
	return keyed
}

// AddVariables records a part for each variable.
func (r Request) AddVariables(values map[string]any) {
	for name, value := range values {
		r.Add(fmt.Sprintf("variable %q", name), value)
	}
}

// Differences names the parts that both requests have with different values, or gives "".
func (r Request) Differences(other Request) string {
	var parts []string
	for _, part := range slices.Sorted(maps.Keys(other.Parts)) {
		if own, known := r.Parts[part]; known && !hmac.Equal(own, other.Parts[part]) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ", ")
}
