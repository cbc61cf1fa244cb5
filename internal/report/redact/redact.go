// Package redact masks known secret values wherever they turn up in text.
package redact

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Mask stands in for a secret.
const Mask = "(sensitive value)"

// MinLength is the shortest secret that is masked. Shorter text is found by
// chance in every message, where its masks would give it away.
const MinLength = 4

// wholeWordBelow is the length under which a secret is masked only as a word of
// its own. Inside a longer word it is there by chance.
const wholeWordBelow = 8

// Set holds secrets. The zero value is empty; it is safe for concurrent use.
//
// Text that the configuration or an ordinary variable holds in the clear is not a
// secret, even if it was added as one. Masking it would hide nothing, and would
// alter data that merely looks the same.
type Set struct {
	mu    sync.Mutex
	added map[string]bool
	// configuration and values hold the text that is in the clear.
	configuration func() string
	values        [][]byte
	salt          string
	// matcher is nil until it is needed, and again after any change.
	matcher *matcher
}

func (s *Set) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	s.matcher = nil
}

// Add records secrets, but for those that every message has by chance.
func (s *Set) Add(secrets ...string) {
	for _, secret := range secrets {
		if len(strings.TrimSpace(secret)) >= MinLength && secret != "true" && secret != "false" && secret != "null" {
			s.change(func() {
				if s.added == nil {
					s.added = map[string]bool{}
				}
				s.added[secret] = true
			})
		}
	}
}

// AddJSON records every string and number in a JSON value. Object keys are
// structure, not secrets.
func (s *Set) AddJSON(value []byte) {
	tree, _ := jsontree.Parse(value)
	s.Add(jsontree.Leaves(tree)...)
}

// SetOrdinary gives the function that returns the configuration's text.
func (s *Set) SetOrdinary(configuration func() string) {
	s.change(func() { s.configuration = configuration })
}

// AddOrdinary records the JSON of ordinary variables.
func (s *Set) AddOrdinary(values ...[]byte) {
	s.change(func() { s.values = append(s.values, values...) })
}

// Salt is the key by which masked instance keys are told apart.
func (s *Set) Salt() string { return s.current().salt }

// SetSalt makes the set mask addresses as an earlier one did.
func (s *Set) SetSalt(salt string) { s.change(func() { s.salt = salt }) }

// List returns the secrets, for the run's private record.
func (s *Set) List() []string { return s.current().secrets }

// Empty reports whether there is nothing to mask.
func (s *Set) Empty() bool { return len(s.current().secrets) == 0 }

func (s *Set) current() *matcher {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.matcher == nil {
		s.salt = cmp.Or(s.salt, rand.Text())
		s.matcher = newMatcher(slices.Sorted(maps.Keys(s.added)), sync.OnceValue(s.ordinaryText), s.salt)
	}
	return s.matcher
}

func (s *Set) ordinaryText() string {
	var text []string
	if s.configuration != nil {
		text = append(text, s.configuration())
	}
	for _, value := range s.values {
		tree, _ := jsontree.Parse(value)
		// The JSON itself has the keys, and the leaves have the strings without escapes.
		text = append(append(text, string(value)), jsontree.Leaves(tree)...)
	}
	return strings.Join(text, "\x00")
}

// Text masks every secret in text. An address in it is masked as by [Set.Address].
func (s *Set) Text(text string) string {
	m := s.current()
	if masked := m.mask(text); masked == text || !strings.Contains(text, `["`) {
		return masked
	}
	return m.mask(m.maskKeys(text))
}

// Holds reports whether text has a secret in it.
func (s *Set) Holds(text string) bool { return s.current().mask(text) != text }

// Address masks the instance keys of an address that hold a secret, each with a
// mask of its own. Its names come from the configuration, and stay whole.
func (s *Set) Address(address string) string { return s.current().maskKeys(address) }

// Message masks one of the engine's JSON messages, sparing its vocabulary. It
// returns the same bytes when there is nothing to mask.
func (s *Set) Message(message []byte) []byte {
	if s.Empty() {
		return message
	}
	tree, err := jsontree.Parse(message)
	if err != nil {
		return []byte(s.Text(string(message)))
	}
	before := jsontree.Marshal(tree)
	if after := jsontree.Marshal(s.mask("", tree)); !bytes.Equal(before, after) {
		return after
	}
	return message
}

func (s *Set) mask(key string, node any) any {
	switch node := node.(type) {
	case map[string]any:
		for k, v := range node {
			node[k] = s.mask(k, v)
		}
	case []any:
		for i, v := range node {
			node[i] = s.mask(key, v)
		}
	case string:
		switch key {
		case "@level", "@module", "@timestamp", "type", "action", "reason", "severity", "operation", "format_version",
			"resource_type", "resource_name", "implied_provider", "id_key", "provisioner":
		case "addr", "address", "module", "resource":
			return s.Address(node)
		default:
			return s.Text(node)
		}
	}
	return node
}
