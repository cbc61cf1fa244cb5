package broker

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/internal/engine"
)

// mentions gives a 1 for each name that the package's files hold, and a 0 for the others.
func (p *installed) mentions(ctx context.Context, names []string) ([]byte, error) {
	// Every provider reads this variable. One that does not show its name is a script
	// or is compressed, and may read any.
	s := newSearch(append(slices.Clone(names), engine.EnvProviderCookie))
	for _, name := range p.files {
		f, err := os.Open(filepath.Join(p.dir, name))
		if err != nil {
			return nil, err
		}
		if err := errors.Join(s.read(interruptible{ctx, f}, 1<<20), f.Close()); err != nil {
			return nil, err
		}
	}
	if s.found[len(names)] == 0 {
		return bytes.Repeat([]byte{1}, len(names)), nil
	}
	return s.found[:len(names)], nil
}

// stride is how far a search steps. A word that is longer has one of its first
// stride pairs of bytes under a step. A shorter word counts as found.
const stride = 5

// search looks for many words in one pass over a gigabyte.
type search struct {
	words   []string
	found   []byte
	longest int
	// pairs lists where in the words each pair of bytes is, and hasPair is its quick index.
	pairs   map[[2]byte][]wordOffset
	hasPair [256][256]bool
}

type wordOffset struct{ word, offset int }

func newSearch(words []string) *search {
	s := &search{words: words, found: make([]byte, len(words)), pairs: map[[2]byte][]wordOffset{}}
	for i, word := range words {
		if len(word) <= stride {
			s.found[i] = 1
			continue
		}
		s.longest = max(s.longest, len(word))
		for offset := range stride {
			pair := [2]byte{word[offset], word[offset+1]}
			s.pairs[pair] = append(s.pairs[pair], wordOffset{i, offset})
			s.hasPair[pair[0]][pair[1]] = true
		}
	}
	return s
}

// read searches r in chunks, which overlap by the longest word.
func (s *search) read(r io.Reader, chunk int) error {
	buffer := make([]byte, s.longest+chunk)
	for kept := 0; ; kept = copy(buffer, buffer[chunk:]) {
		n, err := io.ReadFull(r, buffer[kept:])
		s.scan(buffer[:kept+n])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (s *search) scan(text []byte) {
	for at := 0; at+1 < len(text); at += stride {
		if !s.hasPair[text[at]][text[at+1]] {
			continue
		}
		for _, place := range s.pairs[[2]byte{text[at], text[at+1]}] {
			start := at - place.offset
			if start >= 0 && bytes.HasPrefix(text[start:], []byte(s.words[place.word])) {
				s.found[place.word] = 1
			}
		}
	}
}
