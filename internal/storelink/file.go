package storelink

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/tfrun-sdk/tfrun/store"
)

// File is the prefix of the keys of a file that only grows. Each record is a part of it, named by where that part ends.
// Parts may overlap, so several processes can send the same file, and a write whose outcome is unknown can be made again.
type File string

// Part returns the record for the bytes that follow the first so many.
func (f File) Part(after int64, data []byte) store.Record {
	return store.Record{Key: f.key(after + int64(len(data))), Value: data}
}

func (f File) key(end int64) string { return fmt.Sprintf("%s%016d", f, end) }

// Read returns what the store has of the file after its first so many bytes.
func (f File) Read(link Link, after int64) (data []byte, err error) {
	parts, err := link.Read(store.Range{From: f.key(after + 1), To: store.Prefix(string(f)).To})
	for _, part := range parts {
		end, _ := strconv.ParseInt(strings.TrimPrefix(part.Key, string(f)), 10, 64)
		lacking := end - after - int64(len(data))
		if lacking < 0 || lacking > int64(len(part.Value)) {
			return nil, fmt.Errorf("the store lacks what comes before %s", part.Key)
		}
		data = append(data, part.Value[int64(len(part.Value))-lacking:]...)
	}
	return data, err
}

// Rest returns what a local file has after its first so many bytes, up to the end of its last whole line.
func Rest(path string, after int64) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, after, math.MaxInt64-after))
	return data[:bytes.LastIndexByte(data, '\n')+1], err
}
