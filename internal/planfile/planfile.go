// Package planfile reads what must be known of a saved plan before the engine
// sees it. The format is not a public promise, so this reads as little as it can.
package planfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"

	rawmsgpack "github.com/vmihailenco/msgpack/v5"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"github.com/zclconf/go-cty/cty/msgpack"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfrun-sdk/tfrun/internal/config"
)

// Limits, far above real plans, that bound the work that a hostile file can cause.
const (
	MaxSize          = 512 << 20 // the file, and its tfplan entry unpacked
	maxEntries       = 100_000
	maxLockFile      = 16 << 20
	maxBackendConfig = 64 << 10
)

const knownFormat = 3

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

	backendConfig []byte
}

// Note is what the engine does not save in a plan and tfrun needs to apply it.
// It travels as the zip comment, which the engine ignores.
type Note struct {
	// Version is 1, or 0 for a plan that the plain engine saved.
	Version int    `json:"tfrun"`
	Engine  string `json:"engine"`
	// StatePath is the -state that the plan was made with.
	StatePath string `json:"state,omitempty"`
	// Secrets and Ephemeral name the variables that were given as such.
	Secrets   []string `json:"secrets,omitempty"`
	Ephemeral []string `json:"ephemeral,omitempty"`
}

// ErrNotPlan is the cause of each refusal of a file that is no saved plan.
var ErrNotPlan = errors.New("not a saved plan")

// ReadBytes reads a plan file of at most MaxSize.
func ReadBytes(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readAtMost(f, MaxSize)
}

func readAtMost(f fs.File, limit int64) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	var data []byte
	if info.Size() <= limit {
		data, err = io.ReadAll(io.LimitReader(f, limit+1))
	}
	if max(info.Size(), int64(len(data))) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", info.Name(), limit>>20)
	}
	return data, err
}

// Parse reads the header of a plan file's content.
func Parse(data []byte) (*File, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return parseOther(data)
	}
	if len(archive.File) > maxEntries {
		return nil, fmt.Errorf("the archive has more than the limit of %d entries", maxEntries)
	}
	plan, err := readEntry(archive, "tfplan", MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: it is a zip archive with no plan in it", ErrNotPlan)
	} else if err != nil {
		return nil, err
	}
	f := &File{}
	if f.LockFile, err = readEntry(archive, config.LockFileName, maxLockFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if json.Unmarshal([]byte(archive.Comment), &f.Note) != nil {
		f.Note = Note{}
	}
	if !f.decode(plan) {
		return &File{}, nil
	}
	return f, nil
}

func readEntry(archive *zip.Reader, name string, limit int64) ([]byte, error) {
	entry, err := archive.Open(name)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return readAtMost(entry, limit)
}

// parseOther recognises the plans that are JSON, and names common mistakes.
func parseOther(data []byte) (*File, error) {
	var keys map[string]json.RawMessage
	_ = json.Unmarshal(data, &keys)
	hint := "it is not what `plan -out` writes"
	switch {
	case keys["encrypted_data"] != nil && keys["lineage"] == nil:
		return &File{Encrypted: true}, nil
	case keys["remote_plan_format"] != nil:
		return &File{Remote: true}, nil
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

// fields calls visit for each varint and length-delimited field of a protobuf
// message, and reports whether the message was well formed.
func fields(message []byte, visit func(field protowire.Number, number uint64, data []byte)) bool {
	for len(message) > 0 {
		field, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return false
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		switch body := message[tagSize:size]; kind {
		case protowire.VarintType:
			number, _ := protowire.ConsumeVarint(body)
			visit(field, number, nil)
		case protowire.BytesType:
			data, _ := protowire.ConsumeBytes(body)
			visit(field, 0, data)
		}
		message = message[size:]
	}
	return true
}

func (f *File) decode(plan []byte) bool {
	var format uint64
	whole := fields(plan, func(field protowire.Number, number uint64, data []byte) {
		switch field {
		case 1:
			format = number
		case 13:
			f.decodeBackend(data)
		case 14:
			f.EngineVersion = string(data)
		case 17:
			f.Mode = number
		case 20:
			f.Errored = number != 0
		case 22, 28: // OpenTofu's and Terraform's. Each uses the other number for something that is no name.
			if name := string(data); name != "" && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' }) {
				f.Ephemeral = append(f.Ephemeral, name)
			}
		}
	})
	f.Readable = whole && format == knownFormat && f.BackendType != "" && f.Workspace != ""
	return f.Readable
}

func (f *File) decodeBackend(message []byte) {
	fields(message, func(field protowire.Number, _ uint64, data []byte) {
		switch field {
		case 1:
			f.BackendType = string(data)
		case 2:
			fields(data, func(field protowire.Number, _ uint64, packed []byte) {
				if field == 1 {
					f.backendConfig = bytes.Clone(packed)
				}
			})
		case 3:
			f.Workspace = string(data)
		}
	})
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
func (f *File) BackendConfig() (settings json.RawMessage, err error) {
	if len(f.backendConfig) > maxBackendConfig {
		return nil, fmt.Errorf("the plan's backend settings are larger than the limit of %d KiB", maxBackendConfig>>10)
	}
	defer func() {
		if recover() != nil { // cty panics on some malformed input
			settings, err = nil, errors.New("the plan's backend settings are damaged")
		}
	}()
	// cty allocates whatever length a list claims, so first see that the items are there.
	if err := rawmsgpack.NewDecoder(bytes.NewReader(f.backendConfig)).Skip(); err != nil {
		return nil, fmt.Errorf("the plan's backend settings are damaged: %w", err)
	}
	kind, err := msgpack.ImpliedType(f.backendConfig)
	if err != nil {
		return nil, err
	}
	value, err := msgpack.Unmarshal(f.backendConfig, kind)
	if err != nil {
		return nil, err
	}
	return ctyjson.SimpleJSONValue{Value: cty.UnknownAsNull(value)}.MarshalJSON()
}

// Annotate returns the plan's content with the note in it. A plan that is no
// plain zip archive comes back as it was.
func Annotate(data []byte, note Note) []byte {
	const trailer = 22 // the zip's last record, which ends with the comment's length
	note.Version = 1
	comment, _ := json.Marshal(note)
	if len(data) < trailer || !bytes.HasPrefix(data[len(data)-trailer:], []byte("PK\x05\x06")) || len(comment) > math.MaxUint16 {
		return data
	}
	return append(binary.LittleEndian.AppendUint16(bytes.Clone(data[:len(data)-2]), uint16(len(comment))), comment...)
}
