package planfile

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Note is what the engine does not save in a plan and tfrun needs to apply it. It travels where
// the engine does not look: in the zip's comment, or in a member of an encrypted plan's JSON.
type Note struct {
	// Version is 1, or 0 for a plan that the plain engine saved.
	Version int    `json:"tfrun"`
	Engine  string `json:"engine"`
	// Workspace and State, a digest of its identity, say which state the plan is for.
	Workspace string `json:"workspace,omitempty"`
	State     string `json:"state_id,omitempty"`
	// Space names the space of a host's store that has the state.
	Space string `json:"space,omitempty"`
	// StatePath is the -state that the plan was made with.
	StatePath string `json:"state,omitempty"`
	// Secrets and Ephemeral name the variables that were given as such.
	Secrets   []string `json:"secrets,omitempty"`
	Ephemeral []string `json:"ephemeral,omitempty"`
	// Unchecked counts the instances that a minimal refresh did not read.
	Unchecked int `json:"unchecked,omitempty"`
	// Files holds digests of the files that the apply will read, by their paths from the
	// root module. In a zip they have an entry of their own, since a comment is short.
	Files map[string]string `json:"files,omitempty"`
}

const (
	noteMember = "tfrun"
	filesEntry = "tfrun-files.json"
)

func parseNote(text []byte) (note Note) {
	if json.Unmarshal(text, &note) != nil {
		return Note{}
	}
	return note
}

func (f *File) readNote() Note {
	note := parseNote([]byte(f.comment))
	if text, err := f.Entry(filesEntry, MaxSize); err == nil {
		_ = json.Unmarshal(text, &note.Files) // the archive's checksum has shown it whole
	}
	return note
}

// Annotate returns the plan with the note in it. A plan on a service, or of an unknown format, comes back as it was.
func (f *File) Annotate(note Note) (*File, error) {
	note.Version = 1
	if f.Encrypted {
		var envelope map[string]json.RawMessage
		data, err := whole(f.content)
		if err := cmp.Or(err, json.Unmarshal(data, &envelope)); err != nil {
			return nil, err
		}
		envelope[noteMember] = jsontree.Marshal(note)
		return &File{Encrypted: true, Note: note, content: inMemory(jsontree.Marshal(envelope))}, nil
	}
	entries := map[string][]byte{}
	if len(note.Files) > 0 {
		entries[filesEntry] = jsontree.Marshal(note.Files)
	}
	short := note
	short.Files = nil
	comment := jsontree.Marshal(short)
	if f.archive == nil || len(comment) > math.MaxUint16 {
		return f, nil
	}
	annotated := f.WithEntries(entries)
	annotated.Note = note
	annotated.comment = string(comment)
	return annotated, nil
}
