package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Space is the part of a store that belongs to one root module, such as a tenant's: its runs,
// and the state of each workspace. Hosts with the same Name share it, whatever their machines and folders.
type Space struct {
	Store Store
	// Name is any text.
	Name string
	// Key, if set, has 32 bytes, and encrypts each value with AES-GCM. Names and run ids stay readable.
	Key []byte
	// FormerKeys open what was written earlier. An empty one stands for no encryption.
	FormerKeys [][]byte
	// Lease is how long a run may be silent before another replica takes its machine to be gone. Zero means 30 seconds.
	Lease time.Duration
}

// Format prints no key.
func (s Space) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "space %q", s.Name) }

// MarshalJSON writes no key.
func (s Space) MarshalJSON() ([]byte, error) { return json.Marshal(s.Name) }

// prefix begins with the version of all that tfrun keeps in a store.
func (s Space) prefix() string { return "v1/" + url.PathEscape(s.Name) + "/" }

func (s Space) within(keys Range) Range { return Range{s.prefix() + keys.From, s.prefix() + keys.To} }

// Read is [Store.Read] for the space's own keys, with the values decrypted.
func (s Space) Read(ctx context.Context, keys Range) ([]Record, error) {
	records, err := s.Store.Read(ctx, s.within(keys))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	for i, record := range records {
		records[i].Key = strings.TrimPrefix(record.Key, s.prefix())
		records[i].Value, err = s.open(record)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Write is [Store.Write] for the space's own keys, with the values encrypted. A host's own keys must begin with "host/".
func (s Space) Write(ctx context.Context, change Change) error {
	whole := Change{Expect: map[string]string{}, Put: slices.Clone(change.Put)}
	for key, stamp := range change.Expect {
		whole.Expect[s.prefix()+key] = stamp
	}
	for _, keys := range change.Remove {
		whole.Remove = append(whole.Remove, s.within(keys))
	}
	for i := range whole.Put {
		record := &whole.Put[i]
		record.Key = s.prefix() + record.Key
		var err error
		record.Value, err = s.seal(*record)
		if err != nil {
			return err
		}
	}
	err := s.Store.Write(ctx, whole)
	if err != nil && !errors.Is(err, ErrConflict) {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

// Save keeps a value of the host's own in the space, such as a plan's bundle, under any name.
func (s Space) Save(ctx context.Context, name string, value []byte) error {
	return s.Write(ctx, Change{Put: []Record{{Key: "host/" + url.PathEscape(name), Value: value}}})
}

// Load returns what was saved under the name, or an error that is fs.ErrNotExist.
func (s Space) Load(ctx context.Context, name string) ([]byte, error) {
	records, err := s.Read(ctx, Key("host/"+url.PathEscape(name)))
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, fmt.Errorf("%q in %v: %w", name, s, fs.ErrNotExist)
	}
	return records[0].Value, nil
}
