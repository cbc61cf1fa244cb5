// Package planfile reads what must be known of a saved plan before the engine
// sees it. The format is not a public promise, so this reads as little as it can.
package planfile

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	rawmsgpack "github.com/vmihailenco/msgpack/v5"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/pinned"
	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// Limits, far above real plans, that bound the work that a hostile file can cause.
const (
	MaxSize     = 512 << 20 // the file, and its tfplan entry unpacked
	maxEntries  = 100_000
	maxLockFile = 16 << 20
	maxSource   = 64 << 20
	maxValue    = 64 << 10 // the backend's settings, or one variable
)

// maxHeld is the largest file that is kept in memory. A larger one must stay as it is for as long as it is used.
const maxHeld = 4 << 20

const (
	knownFormat  = 3
	changesEntry = "tfplan"
)

// File is a saved plan's header.
type File struct {
	// Readable is false for a plan that only the engine can judge: an encrypted
	// one, one kept on a remote service, or one of an unknown format.
	Readable          bool
	Encrypted, Remote bool

	EngineVersion          string
	BackendType, Workspace string
	Mode                   uint64
	Errored                bool
	// Ephemeral names the variables that must be given again at apply.
	Ephemeral []string
	LockFile  []byte
	Note      Note
	// BundleDigest is empty unless the plan is a bundle.
	BundleDigest string
	// Made is when the engine wrote the plan.
	Made time.Time
	// ChangesSize and StateSize are the unpacked sizes of the changes and of the state before them.
	// In an encrypted plan, the first is the whole file's.
	ChangesSize, StateSize int64

	content *io.SectionReader
	archive *zip.Reader
	// edits is nil unless the file is to be written with other entries than its archive's, or another comment.
	edits   map[string]edit
	comment string
	// These are in MessagePack.
	backendConfig []byte
	variables     map[string][]byte

	outputTypes map[string]json.RawMessage
	// drifted holds the addresses of the objects that the refresh found changed or gone. Edited says that one was changed.
	drifted map[string]bool
	edited  bool
}

// ErrNotPlan is the cause of each refusal of a file that is no saved plan.
var ErrNotPlan = errors.New("not a saved plan")

// Lazy is a plan file that is read at most once, however many parts of a run need it.
type Lazy struct {
	Path string
	// Read is safe for concurrent use.
	Read func() (*File, error)
}

// Open returns the plan at path, which need not have been written yet.
func Open(path string) *Lazy {
	return &Lazy{Path: path, Read: sync.OnceValues(func() (*File, error) { return Read(path) })}
}

// Read reads a plan file of at most MaxSize.
func Read(path string) (*File, error) { return ReadWithin(nil, path) }

// ReadWithin is [Read] for a file that must lie within the bounds.
func ReadWithin(bounds files.Bounds, path string) (*File, error) {
	f, err := bounds.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := sizeOf(f, MaxSize)
	if err != nil {
		return nil, err
	}
	if size > maxHeld {
		content, err := pinned.New(f, size, func() (*os.File, error) { return bounds.Open(path) })
		if err != nil {
			return nil, err
		}
		return parse(content)
	}
	data, err := readAtMost(f, MaxSize)
	if err != nil {
		return nil, err
	}
	return Parse(data)
}

func readAtMost(f fs.File, limit int64) ([]byte, error) {
	size, err := sizeOf(f, limit)
	if err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, limit+1)); int64(data.Len()) <= limit {
		return data.Bytes(), err
	}
	return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit>>20) // as a pipe may be
}

func sizeOf(f fs.File, limit int64) (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	if info.Size() > limit || info.Size() < 0 {
		return 0, fmt.Errorf("%s is larger than the limit of %d MiB", info.Name(), limit>>20)
	}
	return info.Size(), nil
}

// stream reads an entry of at most MaxSize as it was before any edit, and returns its size.
func (f *File) stream(name string, read func(io.Reader) error) (size int64, err error) {
	entry, err := f.archive.Open(name)
	if err != nil {
		return 0, err
	}
	defer entry.Close()
	size, err = sizeOf(entry, MaxSize) // the archive holds an entry to the size that it claims
	if err != nil {
		return 0, err
	}
	return size, read(entry)
}

// eachField goes over the plan's message as it was before any edit. A field lasts until visit returns.
func (f *File) eachField(visit func(protofield.Field)) error {
	_, err := f.stream(changesEntry, func(plan io.Reader) error { return protofield.Each(plan, MaxSize, visit) })
	return err
}

// Parse reads the header of a plan file's content.
func Parse(data []byte) (*File, error) { return parse(inMemory(data)) }

func inMemory(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func whole(content *io.SectionReader) ([]byte, error) {
	data := make([]byte, content.Size())
	_, err := io.ReadFull(io.NewSectionReader(content, 0, content.Size()), data)
	return data, err
}

func parse(content *io.SectionReader) (*File, error) {
	archive, err := zip.NewReader(content, content.Size())
	if err != nil {
		return parseOther(content)
	}
	if len(archive.File) > maxEntries {
		return nil, fmt.Errorf("the archive has more than the limit of %d entries", maxEntries)
	}
	f := &File{Readable: true, content: content, archive: archive, comment: archive.Comment, variables: map[string][]byte{}, outputTypes: map[string]json.RawMessage{}}
	f.ChangesSize, err = f.stream(changesEntry, func(plan io.Reader) error {
		f.Readable = f.decode(plan)
		_, err := io.Copy(io.Discard, plan) // which tells damage from another format
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: it is a zip archive with no plan in it", ErrNotPlan)
	} else if err != nil {
		return nil, err
	}
	if changes, err := fs.Stat(archive, changesEntry); err == nil {
		f.Made = changes.ModTime()
	}
	if state, err := fs.Stat(archive, priorEntry); err == nil {
		f.StateSize = min(state.Size(), MaxSize)
	}
	f.LockFile, err = f.Entry(".terraform.lock.hcl", maxLockFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if !f.Readable {
		return &File{content: content, ChangesSize: f.ChangesSize, StateSize: f.StateSize}, nil
	}
	f.Note = f.readNote()
	if f.Note.Version > 0 {
		// OpenTofu lists every ephemeral variable, even one that kept its default.
		f.Ephemeral = f.Note.Ephemeral
	}
	return f, f.noteBundle()
}

// Entry returns one of a readable plan's entries, unless it is larger than the limit.
func (f *File) Entry(name string, limit int64) ([]byte, error) {
	if write := f.edits[name]; write != nil {
		var content bytes.Buffer
		err := write(&content)
		return content.Bytes(), err
	}
	entry, err := f.archive.Open(name)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return readAtMost(entry, limit)
}

// OnService returns the file that stands for the plan of a run on a service.
func OnService(host, runID string) *File {
	content, _ := json.Marshal(map[string]any{"remote_plan_format": 1, "run_id": runID, "hostname": host})
	return &File{Remote: true, content: inMemory(content)}
}

// parseOther recognises the plans that are JSON, and names common mistakes.
func parseOther(content *io.SectionReader) (*File, error) {
	data, err := whole(content)
	if err != nil {
		return nil, err
	}
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(data, &keys)
	hint := "it is not what `plan -out` writes"
	switch {
	case keys["encrypted_data"] != nil && keys["lineage"] == nil:
		return &File{Encrypted: true, content: content, ChangesSize: int64(len(data)), Note: parseNote(keys[noteMember])}, nil
	case keys["remote_plan_format"] != nil:
		return &File{Remote: true, content: content}, nil
	case keys["lineage"] != nil:
		hint = "it is a state file"
	case keys["planned_values"] != nil:
		hint = "it is the JSON that `show -json` prints of one"
	case bytes.HasPrefix(data, []byte("PK")):
		hint = "it is truncated or damaged, as happens when a plan is copied as text"
	case len(data) == 0:
		hint = "it is empty"
	}
	return nil, fmt.Errorf("%w: %s", ErrNotPlan, hint)
}

// decode reads the fields of the plan's protobuf message, and reports whether it is of a known format.
func (f *File) decode(plan io.Reader) bool {
	var format uint64
	f.drifted = map[string]bool{}
	err := protofield.Each(plan, MaxSize, func(field protofield.Field) {
		switch field.Number {
		case 1:
			format = field.Varint()
		case 2:
			if value := protofield.Value(protofield.Value(field.Value, 2), 1); len(value) <= maxValue {
				f.variables[string(protofield.Value(field.Value, 1))] = bytes.Clone(value)
			}
		case 4:
			f.noteOutput(field.Value)
		case backendField:
			f.BackendType = string(protofield.Value(field.Value, 1))
			f.backendConfig = bytes.Clone(protofield.Value(protofield.Value(field.Value, 2), 1))
			f.Workspace = string(protofield.Value(field.Value, 3))
		case 14:
			f.EngineVersion = string(field.Value)
		case 17:
			f.Mode = field.Varint()
		case driftField:
			drift := readChange(field.Value)
			f.drifted[drift.Address] = true
			f.edited = f.edited || drift.Action == Update
		case 20:
			f.Errored = field.Varint() != 0
		case 22, 28: // OpenTofu's and Terraform's. Each uses the other number for something that is no name.
			if name := string(field.Value); name != "" && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' }) {
				f.Ephemeral = append(f.Ephemeral, name)
			}
		}
	})
	return err == nil && format == knownFormat && f.BackendType != "" && f.Workspace != ""
}

// EngineName is "terraform" or "tofu", or "" when the plan does not tell.
func (f *File) EngineName() string {
	switch {
	case f.Note.Engine != "":
		return f.Note.Engine
	case bytes.Contains(f.LockFile, []byte(`"tofu init"`)):
		return "tofu"
	case bytes.Contains(f.LockFile, []byte(`"terraform init"`)):
		return "terraform"
	}
	return ""
}

// BackendConfig returns the backend's settings as a JSON object, secrets included.
func (f *File) BackendConfig() (json.RawMessage, error) {
	if len(f.backendConfig) > maxValue {
		return nil, fmt.Errorf("the plan's backend settings are larger than the limit of %d KiB", maxValue>>10)
	}
	settings, err := toJSON(f.backendConfig, msgpack.ImpliedType)
	if err != nil {
		return nil, fmt.Errorf("the plan's backend settings are damaged: %w", err)
	}
	return settings, nil
}

// Variables returns the planned values as JSON, secrets included. It leaves out
// those that are damaged, or too large to be meant for a module's source.
func (f *File) Variables() map[string]json.RawMessage {
	ownType := func([]byte) (cty.Type, error) { return cty.DynamicPseudoType, nil }
	values := map[string]json.RawMessage{}
	for name, packed := range f.variables {
		if value, err := toJSON(packed, ownType); err == nil {
			values[name] = value
		}
	}
	return values
}

func toJSON(packed []byte, typeOf func([]byte) (cty.Type, error)) (text json.RawMessage, err error) {
	defer func() {
		if recover() != nil { // cty panics on some malformed input
			err = errors.New("a value is malformed")
		}
	}()
	// cty allocates whatever length a list claims, so first see that the items are there.
	if err := rawmsgpack.NewDecoder(bytes.NewReader(packed)).Skip(); err != nil {
		return nil, err
	}
	kind, err := typeOf(packed)
	if err != nil {
		return nil, err
	}
	value, err := msgpack.Unmarshal(packed, kind)
	if err != nil {
		return nil, err
	}
	return ctyjson.SimpleJSONValue{Value: cty.UnknownAsNull(value)}.MarshalJSON()
}

// Header has the fields of plans.Header, whose package imports this one. Mode is plans.Mode.
type Header[Mode ~string] struct {
	EngineVersion      string
	Backend            string
	Workspace          string
	Mode               Mode
	Errored            bool
	Encrypted          bool
	EphemeralVariables []string
	BundleDigest       string
}

// HeaderOf returns what a host may know of the file.
func HeaderOf[Mode ~string](f *File) Header[Mode] {
	h := Header[Mode]{f.EngineVersion, f.BackendType, f.Workspace, "", f.Errored, f.Encrypted, f.Ephemeral, f.BundleDigest}
	if f.Readable {
		h.Mode = map[uint64]Mode{0: "normal", 1: "destroy", 2: "refresh-only"}[f.Mode]
	}
	return h
}
