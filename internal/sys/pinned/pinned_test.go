package pinned

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func pin(t *testing.T, size int) (path string, content []byte, reader *io.SectionReader) {
	path, content = filepath.Join(t.TempDir(), "file"), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	reader, err := New(bytes.NewReader(content), int64(size), func() (*os.File, error) { return os.Open(path) })
	if err := errors.Join(err, os.WriteFile(path, content, 0o600)); err != nil {
		t.Fatal(err)
	}
	return path, content, reader
}

func TestReadsAreThoseOfTheContent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, chunkSize, chunkSize + 1, (heldChunks+2)*chunkSize - 1} {
		_, content, reader := pin(t, size)
		for range 100 {
			offset, length := random.Int64N(int64(size)+2), 1+random.IntN(3*chunkSize)
			got, want := make([]byte, length), make([]byte, length)
			n, err := reader.ReadAt(got, offset)
			wantN, wantErr := bytes.NewReader(content).ReadAt(want, offset)
			if n != wantN || !errors.Is(err, wantErr) || !bytes.Equal(got, want) {
				t.Fatalf("%d bytes at %d of %d: got %d, %v", length, offset, size, n, err)
			}
		}
	}
}

func TestAChangeIsAnError(t *testing.T) {
	for name, c := range map[string]struct {
		change func(path string, content []byte) error
		want   error
	}{
		"one byte": {func(path string, content []byte) error {
			content[chunkSize+7]++
			return os.WriteFile(path, content, 0o600)
		}, ErrChanged},
		"cut short": {func(path string, _ []byte) error { return os.Truncate(path, chunkSize) }, ErrChanged},
		"removed":   {func(path string, _ []byte) error { return os.Remove(path) }, fs.ErrNotExist},
	} {
		path, content, reader := pin(t, 2*chunkSize)
		if err := c.change(path, content); err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadAll(reader); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
