package planfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// PriorState returns the state that a readable plan starts from, which is the refreshed one.
func (f *File) PriorState() ([]byte, error) {
	if f.archive == nil {
		return nil, ErrNotPlan
	}
	return f.Entry(priorEntry, MaxSize)
}

// ModuleManifest returns the list of the plan's modules, which is a JSON array of the records that init keeps.
func (f *File) ModuleManifest() []byte {
	if f.archive == nil {
		return nil
	}
	text, _ := f.Entry(ManifestEntry, MaxSize) // the engine reports a damaged plan
	return text
}

// Sources returns the configuration files of the module with that key, by name. The root's key is "".
func (f *File) Sources(key string) map[string][]byte {
	if f.archive == nil {
		return nil
	}
	texts := map[string][]byte{}
	for _, entry := range f.archive.File {
		if name, ok := strings.CutPrefix(entry.Name, "tfconfig/m-"+key+"/"); ok {
			texts[name], _ = f.Entry(entry.Name, maxSource) // the engine reports a damaged plan
		}
	}
	return texts
}

var stateVersion = regexp.MustCompile(`"serial":\s*(\d+),\s*"lineage":\s*"([^"]*)"`)

// StateVersion gives the lineage and the serial of the state that the plan was made on, or "" if the file does not tell.
func (f *File) StateVersion() string {
	if f.archive == nil {
		return ""
	}
	entry, err := f.archive.Open(priorEntry)
	if err != nil {
		return ""
	}
	defer entry.Close()
	head, _ := io.ReadAll(io.LimitReader(entry, 1024)) // what is damaged has no version
	return VersionOfState(head)
}

// VersionOfState is [File.StateVersion] for the text of a state, which may be empty.
func VersionOfState(text []byte) string {
	found := stateVersion.FindSubmatch(text[:min(len(text), 1024)])
	if found == nil || string(found[1]) == "0" { // a backend with no state may make up a lineage
		return "none"
	}
	return fmt.Sprintf("%s/%s", found[2], found[1])
}

// OutputTypes gives the type of each output's planned value, which the plan's JSON leaves out unless the value is known.
func (f *File) OutputTypes() map[string]json.RawMessage { return f.outputTypes }

// noteOutput reads the change of an output. Each of its values is a pair of a type and the value itself.
func (f *File) noteOutput(output []byte) {
	change, _ := protofield.Split(protofield.Value(output, 2))
	change = slices.DeleteFunc(change, func(field protofield.Field) bool { return field.Number != 2 })
	if len(change) == 0 {
		return
	}
	after := msgpack.NewDecoder(bytes.NewReader(protofield.Value(change[len(change)-1].Value, 1)))
	if length, err := after.DecodeArrayLen(); err != nil || length != 2 {
		return
	}
	if kind, err := after.DecodeBytes(); err == nil && json.Valid(kind) {
		f.outputTypes[string(protofield.Value(output, 1))] = kind
	}
}
