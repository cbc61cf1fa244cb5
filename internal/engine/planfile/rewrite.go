package planfile

import (
	"archive/zip"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// backendField is the plan's message that has the backend's type (1), settings (2) and workspace (3).
const backendField protowire.Number = 13

// edit writes what an entry is to hold.
type edit func(io.Writer) error

// with returns a readable plan with these entries added or replaced. They are made when it is written.
func (f *File) with(edits map[string]edit) *File {
	edited := *f
	edited.edits = map[string]edit{}
	maps.Copy(edited.edits, f.edits)
	maps.Copy(edited.edits, edits)
	return &edited
}

// WithEntries returns a readable plan with these entries added or replaced. A bundle keeps the digest that it came with.
func (f *File) WithEntries(entries map[string][]byte) *File {
	edits := map[string]edit{}
	for name, content := range entries {
		edits[name] = func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		}
	}
	return f.with(edits)
}

// Write writes the whole file.
func (f *File) Write(to io.Writer) error {
	if f.edits == nil {
		_, err := io.Copy(to, io.NewSectionReader(f.content, 0, f.content.Size()))
		return err
	}
	w := zip.NewWriter(to)
	for _, entry := range f.archive.File {
		if f.edits[entry.Name] != nil {
			continue
		}
		if err := w.Copy(entry); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.edits)) {
		entry, err := w.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: f.Made})
		if err == nil {
			err = f.edits[name](entry)
		}
		if err != nil {
			return err
		}
	}
	return cmp.Or(w.SetComment(f.comment), w.Close())
}

// SaveAs writes the file to a path that nobody else uses, and returns the plan that is there.
func (f *File) SaveAs(path string) (*Lazy, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	return Open(path), cmp.Or(f.Write(file), file.Close())
}

// CopyTo is [File.SaveAs] for a plan whose own file may change from now on. A bundle keeps the digest that it came with.
func (f *File) CopyTo(path string) (*Lazy, error) {
	saved, err := f.SaveAs(path)
	if err != nil {
		return nil, err
	}
	if f.content.Size() <= maxHeld {
		return &Lazy{Path: path, Read: func() (*File, error) { return f, nil }}, nil
	}
	copied, err := saved.Read()
	if err == nil {
		copied.BundleDigest = f.BundleDigest
	}
	return saved, err
}

// SHA256 is the file's digest, in hexadecimal.
func (f *File) SHA256() (string, error) {
	hash := sha256.New()
	err := f.Write(hash)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// WithBackendSettings returns a readable plan with other values for its backend's
// settings. The engine applies a plan with the credentials in it, and takes no others.
func (f *File) WithBackendSettings(settings map[string]any) (*File, error) {
	var planned map[string]any
	if err := msgpack.Unmarshal(f.backendConfig, &planned); err != nil {
		return nil, err
	}
	for name, value := range settings {
		if old, inSchema := planned[name]; inSchema {
			planned[name] = inShapeOf(old, value, name == "headers")
		}
	}
	packed, err := msgpack.Marshal(planned)
	if err != nil {
		return nil, err
	}
	edited := f.with(map[string]edit{changesEntry: func(w io.Writer) error {
		var writeErr error
		err := f.eachField(func(field protofield.Field) {
			if field.Number == backendField {
				field.Raw = protofield.Append(nil, backendField, protofield.Replace(field.Value, 2, protofield.Append(nil, 1, packed)))
			}
			_, err := w.Write(field.Raw)
			writeErr = cmp.Or(writeErr, err)
		})
		return cmp.Or(err, writeErr)
	}})
	edited.backendConfig = packed
	return edited, nil
}

// inShapeOf gives a value the members that it lacks of the old one, as nulls, since an object must have all of its schema's.
func inShapeOf(old, value any, isMap bool) any {
	switch value := value.(type) {
	case json.Number:
		return value.String() // which cty reads with every digit
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = inShapeOf(nil, item, false)
		}
		return items
	case map[string]any:
		object := map[string]any{}
		members, _ := old.(map[string]any)
		for name := range members {
			if !isMap {
				object[name] = nil
			}
		}
		for name, member := range value {
			object[name] = inShapeOf(members[name], member, false)
		}
		return object
	}
	return value
}
