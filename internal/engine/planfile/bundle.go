package planfile

import "slices"

// BundleEntry is the entry that makes a plan a bundle. Package bundle has its format.
const BundleEntry = "tfrun-bundle.json"

// ManifestEntry lists the modules of the plan's configuration.
const ManifestEntry = "tfconfig/modules.json"

func (f *File) noteBundle() error {
	if !slices.Contains(f.EntryNames(), BundleEntry) {
		return nil
	}
	digest, err := f.SHA256()
	f.BundleDigest = "sha256:" + digest
	return err
}

// EntryNames lists the entries that a readable plan came with.
func (f *File) EntryNames() (names []string) {
	for _, entry := range f.archive.File {
		names = append(names, entry.Name)
	}
	return names
}
