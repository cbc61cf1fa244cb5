// Package pinned reads a large file as it was at one moment, without holding it in memory or keeping it open.
package pinned

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"sync"
)

const (
	chunkSize = 256 << 10
	// heldChunks lets a few readers be at different places.
	heldChunks = 16
)

// ErrChanged is the error of a read that would give other bytes than the file had.
var ErrChanged = errors.New("the file has changed since it was first read")

type file struct {
	open func() (*os.File, error)
	size int64
	sums [][sha256.Size]byte

	mu   sync.Mutex
	held [heldChunks]chunk
}

type chunk struct {
	number int64
	data   []byte
}

// New notes the digests of so many bytes of content. The reader that it returns gets
// them again from the file that open opens. It is safe for concurrent use of ReadAt.
func New(content io.Reader, size int64, open func() (*os.File, error)) (*io.SectionReader, error) {
	f := &file{open: open, size: size}
	buffer := make([]byte, chunkSize)
	for left := size; left > 0; left -= chunkSize {
		data := buffer[:min(left, chunkSize)]
		if _, err := io.ReadFull(content, data); err != nil {
			return nil, err
		}
		f.sums = append(f.sums, sha256.Sum256(data))
	}
	return io.NewSectionReader(f, 0, size), nil
}

// ReadAt is asked only for bytes within the size.
func (f *file) ReadAt(into []byte, offset int64) (n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for n < len(into) {
		at := offset + int64(n)
		data, err := f.chunk(at / chunkSize)
		if err != nil {
			return n, err
		}
		n += copy(into[n:], data[at%chunkSize:])
	}
	return n, nil
}

func (f *file) chunk(number int64) ([]byte, error) {
	place := &f.held[number%heldChunks]
	if place.data != nil && place.number == number {
		return place.data, nil
	}
	opened, err := f.open()
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	data := make([]byte, min(chunkSize, f.size-number*chunkSize))
	if _, err := opened.ReadAt(data, number*chunkSize); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if sha256.Sum256(data) != f.sums[number] {
		return nil, ErrChanged
	}
	*place = chunk{number, data}
	return data, nil
}
