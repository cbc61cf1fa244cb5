package planfile

import (
	"archive/zip"
	"bytes"
)

// PriorState returns the state that the plan starts from, which is the refreshed one.
func (f *File) PriorState() ([]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(f.Content), int64(len(f.Content)))
	if err != nil {
		return nil, err
	}
	return readEntry(archive, "tfstate", MaxSize)
}
