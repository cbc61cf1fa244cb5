// Package lines reads whole lines from a file that is still being written.
package lines

import (
	"bufio"
	"errors"
	"io"
)

// MaxLength is the longest line of a stream or a journal. A line can hold a whole state.
const MaxLength = 256 << 20

// Reader remembers a partial last line until its end arrives.
type Reader struct {
	source  *bufio.Reader
	limit   int
	partial []byte
	// start is where the line being read began, and size how much of it has come.
	start, size int64
}

// NewReader returns a reader that holds at most limit bytes of a line.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{source: bufio.NewReaderSize(r, 64<<10), limit: limit}
}

// Each visits the lines that are complete now, without their newlines, and
// returns how many there were. A line is valid only during the call; one past
// the limit is nil.
func (r *Reader) Each(visit func(offset int64, line []byte)) (count int) {
	for {
		chunk, err := r.source.ReadSlice('\n')
		r.size += int64(len(chunk))
		if r.size <= int64(r.limit) {
			r.partial = append(r.partial, chunk...)
		} else {
			r.partial = nil
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if err != nil {
			return count
		}
		if r.partial != nil {
			r.partial = r.partial[:len(r.partial)-1]
		}
		r.Rest(visit)
		count++
	}
}

// Rest visits a last line that has no newline, if there is one.
func (r *Reader) Rest(visit func(offset int64, line []byte)) {
	if r.size > 0 {
		visit(r.start, r.partial)
		r.start += r.size
		r.size = 0
		r.partial = r.partial[:0]
	}
}
