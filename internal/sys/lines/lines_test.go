package lines

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

// However the text arrives, the same lines come out, at their offsets.
func FuzzReader(f *testing.F) {
	f.Add("one\n\nthree\r\nlast", uint8(1))
	f.Add("short\n"+strings.Repeat("x", 200_000)+"\nafter\n", uint8(250))
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		const limit = 100_000
		var file bytes.Buffer
		reader, next := NewReader(&file, limit), 0
		visit := func(offset int64, line []byte) {
			want, _, ended := strings.Cut(text[next:], "\n")
			size := len(want)
			if ended {
				size++
			}
			if offset != int64(next) || size <= limit && (line == nil || string(line) != want) || size > limit && line != nil {
				t.Fatalf("at %d, want %.20q at %d, got %.20q", offset, want, next, line)
			}
			next += size
		}
		for chunk := range slices.Chunk([]byte(text), int(step)+1) {
			file.Write(chunk)
			reader.Each(visit)
		}
		if reader.Rest(visit); next != len(text) {
			t.Fatalf("read %d of %d bytes", next, len(text))
		}
	})
}
