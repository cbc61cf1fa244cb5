package planfile

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
)

// BundleEntry is the entry that makes a plan a bundle. Package bundle has its format.
const BundleEntry = "tfrun-bundle.json"

// ManifestEntry lists the modules of the plan's configuration.
const ManifestEntry = "tfconfig/modules.json"

func (f *File) noteBundle() {
	if _, err := fs.Stat(f.archive, BundleEntry); err == nil {
		f.BundleDigest = DigestOf(f.Content)
	}
}

// DigestOf is the digest of the bundle that has this content.
func DigestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// Entry returns one of a readable plan's entries, unless it is larger than the limit.
func (f *File) Entry(name string, limit int64) ([]byte, error) {
	return readEntry(f.archive, name, limit)
}

// EntryNames lists a readable plan's entries.
func (f *File) EntryNames() (names []string) {
	for _, entry := range f.archive.File {
		names = append(names, entry.Name)
	}
	return names
}

// WithEntries returns a readable plan's content with these entries added or replaced.
func (f *File) WithEntries(entries map[string][]byte) ([]byte, error) {
	return f.rewrite(entries, f.archive.Comment)
}

// Edited parses what one of the plan's With methods has returned. A bundle keeps the digest that it came with.
func (f *File) Edited(content []byte, err error) (*File, error) {
	if err != nil {
		return nil, err
	}
	edited, err := Parse(content)
	if err == nil {
		edited.BundleDigest = f.BundleDigest
	}
	return edited, err
}
