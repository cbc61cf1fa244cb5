// Package redact masks known secret values wherever they turn up in text.
package redact

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/internal/jsontree"
)

// Mask stands in for a secret.
const Mask = "(sensitive value)"

// MinLength is the shortest secret that is masked. Shorter text is found by
// chance in every message, where its masks would give it away.
const MinLength = 4

// Set holds secrets. The zero value is empty; it is safe for concurrent use.
type Set struct {
	mu       sync.Mutex
	secrets  map[string]bool
	replacer *strings.Replacer
	// wrapped matches secrets that the engine broke across lines at a space.
	wrapped *regexp.Regexp
}

// Add records secrets, but for those that every message has by chance.
func (s *Set) Add(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		if len(strings.TrimSpace(secret)) >= MinLength && !s.secrets[secret] && secret != "true" && secret != "false" && secret != "null" {
			if s.secrets == nil {
				s.secrets = map[string]bool{}
			}
			s.secrets[secret], s.replacer = true, nil
		}
	}
}

// AddJSON records every string and number in a JSON value. Object keys are
// structure, not secrets.
func (s *Set) AddJSON(value []byte) {
	tree, _ := jsontree.Parse(value)
	s.Add(jsontree.Leaves(tree)...)
}

// List returns the secrets, for the run's private record.
func (s *Set) List() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.secrets))
}

// Empty reports whether there is nothing to mask.
func (s *Set) Empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.secrets) == 0
}

// spellings lists how a secret looks once quoted or encoded, and line by line.
func spellings(secret string) []string {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	asJSON, _ := json.Marshal(secret)
	forms := []string{
		secret,
		base64.StdEncoding.EncodeToString([]byte(secret)),
		url.QueryEscape(secret),
		url.PathEscape(secret),
	}
	for _, quoted := range []string{
		strconv.Quote(secret),
		string(asJSON),
		string(jsontree.Marshal(secret)),
		string(hclwrite.TokensForValue(cty.StringVal(secret)).Bytes()),
	} {
		// Twice, for JSON inside a string, which is how a policy looks in a diff.
		forms = append(forms, unquote(quoted), unquote(strconv.Quote(unquote(quoted))))
	}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= MinLength {
			forms = append(forms, line, unquote(strconv.Quote(line)))
		}
	}
	// The engine shows a string that holds JSON as its parts.
	if tree, err := jsontree.Parse([]byte(secret)); err == nil {
		for _, leaf := range jsontree.Leaves(tree) {
			if len(leaf) >= MinLength && leaf != secret {
				forms = append(forms, spellings(leaf)...)
			}
		}
	}
	return forms
}

func (s *Set) matchers() (*strings.Replacer, *regexp.Regexp) {
	const longestWrapped = 256 // regular expressions are slow; longer text is masked line by line
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.replacer != nil || len(s.secrets) == 0 {
		return s.replacer, s.wrapped
	}
	// The mask matches itself, so that masking twice changes nothing.
	forms := []string{Mask}
	var patterns []string
	for secret := range s.secrets {
		forms = append(forms, spellings(secret)...)
		if words := strings.Fields(regexp.QuoteMeta(secret)); len(words) > 1 && len(secret) <= longestWrapped {
			patterns = append(patterns, strings.Join(words, `[\s│]+`))
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		pairs = append(pairs, form, Mask)
	}
	s.replacer, s.wrapped = strings.NewReplacer(pairs...), nil
	if patterns != nil {
		s.wrapped, _ = regexp.Compile(strings.Join(patterns, "|"))
	}
	return s.replacer, s.wrapped
}

// Text masks every secret in text.
func (s *Set) Text(text string) string {
	replacer, wrapped := s.matchers()
	if replacer == nil {
		return text
	}
	if wrapped != nil && strings.Contains(text, "\n") {
		text = wrapped.ReplaceAllStringFunc(text, func(match string) string {
			if strings.Contains(match, "\n") {
				return Mask
			}
			return match // the replacer may know a longer secret around it
		})
	}
	return replacer.Replace(text)
}

// Holds reports whether text has a secret in it.
func (s *Set) Holds(text string) bool { return s.Text(text) != text }

var instanceKey = regexp.MustCompile(`\["(?:[^"\\]|\\.)*"\]`)

// Address masks the instance keys of an address. Its names come from the
// configuration, and stay whole even if a secret happens to equal one.
func (s *Set) Address(address string) string {
	return instanceKey.ReplaceAllStringFunc(address, s.Text)
}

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
