package planfile

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// backendField is the plan's message that has the backend's type (1), settings (2) and workspace (3).
const backendField protowire.Number = 13

// rewrite returns the archive with these entries added or replaced.
func (f *File) rewrite(entries map[string][]byte, comment string) ([]byte, error) {
	room := uint64(64 << 10)
	for _, entry := range f.archive.File {
		if _, replaced := entries[entry.Name]; !replaced {
			room += entry.CompressedSize64
		}
	}
	var content bytes.Buffer
	content.Grow(int(min(room, uint64(len(f.Content))+64<<10))) // growing by itself would take three times the size
	w := zip.NewWriter(&content)
	err := w.SetComment(comment)
	for _, entry := range f.archive.File {
		if _, replaced := entries[entry.Name]; !replaced {
			err = errors.Join(err, w.Copy(entry))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry, createErr := w.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: f.Made})
		if createErr != nil {
			return nil, createErr
		}
		_, _ = entry.Write(entries[name]) // it is all in memory
	}
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// WithBackendSettings returns a readable plan's content with other values for its backend's
// settings. The engine applies a plan with the credentials in it, and takes no others.
func (f *File) WithBackendSettings(settings map[string]any) ([]byte, error) {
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
	changes, err := readEntry(f.archive, changesEntry, MaxSize)
	if err != nil {
		return nil, err
	}
	backend := protofield.Replace(protofield.Value(changes, backendField), 2, protofield.Append(nil, 1, packed))
	return f.rewrite(map[string][]byte{changesEntry: protofield.Replace(changes, backendField, backend)}, f.archive.Comment)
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
