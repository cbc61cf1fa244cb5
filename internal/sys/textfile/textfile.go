// Package textfile reads text as people save it, within stated limits.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// MaxSize is the most that a configuration, variable or backend file may hold.
const MaxSize = 64 << 20

// NewReader drops a byte order mark and converts UTF-16 that has one to UTF-8.
// Other input passes unchanged, so invalid UTF-8 stays detectable.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Read reads a file of at most MaxSize through [NewReader].
func Read(path string) ([]byte, error) { return ReadWithin(nil, path) }

// ReadWithin is [Read] for a path that may not lead out of the bounds.
func ReadWithin(bounds files.Bounds, path string) ([]byte, error) {
	return read(bounds, path, NewReader)
}

// ReadRaw reads the bytes of a file of at most MaxSize as they are.
func ReadRaw(path string) ([]byte, error) {
	return read(nil, path, func(r io.Reader) io.Reader { return r })
}

func read(bounds files.Bounds, path string, decode func(io.Reader) io.Reader) ([]byte, error) {
	f, err := bounds.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(decode(f), MaxSize+1))
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, MaxSize>>20)
	}
	return text, err
}

// Encoding names the encoding that a file's byte order mark announces, for a
// diagnostic, or gives "".
func Encoding(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 3))
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")), bytes.HasPrefix(head, []byte("\xfe\xff")):
		return "UTF-16"
	case bytes.HasPrefix(head, []byte("\xef\xbb\xbf")):
		return "UTF-8 with a byte order mark (BOM)"
	}
	return ""
}
