package broker

import (
	"bytes"
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfrun-sdk/tfrun/internal/sys/protofield"
)

// maxSchemaSize is the largest schema that the engines accept.
const maxSchemaSize = 64 << 20

// Fields of a stored schema.
const (
	storedSchema     protowire.Number = 1
	storedIdentities protowire.Number = 2
)

// schema is a provider's answers to GetProviderSchema and
// GetResourceIdentitySchemas, split so that types can be left out.
type schema struct {
	main, identities []entry
	// optional says that the provider works without being asked for its schema.
	optional bool
}

// entry is a field of a response. Those that describe a type carry its name.
type entry struct {
	protofield.Field
	typeName string
}

func parseSchema(main, identities []byte) (*schema, error) {
	s := &schema{}
	var err, identityErr error
	s.main, err = entries(main, schemaResources, schemaDataSources, schemaEphemerals, schemaLists, schemaActions)
	s.identities, identityErr = entries(identities, identitySchemas)
	numbered := func(all []entry, n protowire.Number) int {
		return slices.IndexFunc(all, func(e entry) bool { return e.Number == n })
	}
	switch {
	case err != nil || identityErr != nil || numbered(s.main, schemaProvider) < 0:
		return nil, errors.New("its schema cannot be read")
	case numbered(s.main, schemaDiagnostics) >= 0 || numbered(s.identities, identityDiagnostics) >= 0:
		return nil, errors.New("its schema comes with diagnostics")
	}
	if i := numbered(s.main, schemaCapabilities); i >= 0 {
		s.optional = bytes.Equal(protofield.Value(s.main[i].Value, capabilitySchemaOptional), []byte{1})
	}
	return s, nil
}

func entries(message []byte, typeMaps ...protowire.Number) ([]entry, error) {
	all, err := protofield.Split(message)
	split := make([]entry, len(all))
	for i, f := range all {
		split[i].Field = f
		if slices.Contains(typeMaps, f.Number) {
			split[i].typeName = string(protofield.Value(f.Value, mapKey))
		}
	}
	return split, err
}

// cut gives both responses with only the types whose names keep accepts.
func (s *schema) cut(keep func(typeName string) bool) (main, identities []byte) {
	join := func(all []entry) []byte {
		var kept [][]byte
		for _, e := range all {
			if e.typeName == "" || keep(e.typeName) {
				kept = append(kept, e.Raw)
			}
		}
		return bytes.Join(kept, nil)
	}
	return join(s.main), join(s.identities)
}

// has reports whether a block of the kind, such as "data", can have the type.
func (s *schema) has(block, typeName string) bool {
	number := schemaResources
	switch block {
	case "data":
		number = schemaDataSources
	case "ephemeral":
		number = schemaEphemerals
	case "action":
		number = schemaActions
	}
	return slices.ContainsFunc(s.main, func(e entry) bool { return e.Number == number && e.typeName == typeName })
}

// encode gives the stored form. Providers send their maps in any order; sorting
// them lets every folder and environment with the same schema share one entry.
func (s *schema) encode() []byte {
	const functions, stateStores protowire.Number = 7, 10
	for _, all := range [][]entry{s.main, s.identities} {
		slices.SortStableFunc(all, func(a, b entry) int {
			if a.Number == b.Number && (a.Number == functions || a.Number == stateStores) {
				return bytes.Compare(protofield.Value(a.Value, mapKey), protofield.Value(b.Value, mapKey))
			}
			return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.typeName, b.typeName))
		})
	}
	main, identities := s.cut(func(string) bool { return true })
	return protofield.Append(protofield.Append(nil, storedIdentities, identities), storedSchema, main)
}

func decodeSchema(stored []byte) (*schema, error) {
	return parseSchema(protofield.Value(stored, storedSchema), protofield.Value(stored, storedIdentities))
}

// recentSchemas spares each step the reading of megabytes, for as long as an entry's file stays the same.
type recentSchemas struct {
	mu     sync.Mutex
	byFile map[fileIdentity]*schema
}

// get returns nil if the cache has no such schema.
func (r *recentSchemas) get(c *cache, name string) *schema {
	const most = 8
	r.mu.Lock()
	defer r.mu.Unlock()
	file, err := identify(filepath.Join(c.dir, name))
	if err != nil || !c.has(name) {
		return nil
	}
	if s := r.byFile[file]; s != nil {
		return s
	}
	stored, _ := c.get(name)
	s, err := decodeSchema(stored)
	if err != nil {
		return nil
	}
	if r.byFile == nil || len(r.byFile) >= most {
		r.byFile = map[fileIdentity]*schema{}
	}
	r.byFile[file] = s
	return s
}

// inAnyOrder gives a message with the fields sorted at every depth, for comparing.
// Some providers list a block's parts in another order each time.
func inAnyOrder(message []byte) []byte {
	fields, err := protofield.Split(message)
	if err != nil {
		return message // it is text or a number
	}
	sorted := make([][]byte, len(fields))
	for i, f := range fields {
		sorted[i] = protofield.Append(nil, f.Number, inAnyOrder(f.Value))
	}
	slices.SortFunc(sorted, bytes.Compare)
	return bytes.Join(sorted, nil)
}

// version gives the version of a resource type's schema.
func (s *schema) version(resourceType string) uint64 {
	i := slices.IndexFunc(s.main, func(e entry) bool { return e.Number == schemaResources && e.typeName == resourceType })
	if i < 0 {
		return 0
	}
	return protofield.Field{Value: protofield.Value(protofield.Value(s.main[i].Value, mapValue), typeSchemaVersion)}.Varint()
}
