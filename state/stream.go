package state

import (
	"bytes"
	"encoding/json"
)

// open consumes the start of an object or array, and reports false for null.
func (r *reader) open(want json.Delim) (bool, error) {
	token, err := r.dec.Token()
	if err != nil || token == nil {
		return false, err
	}
	if token != want {
		return false, damaged("%q is expected before byte %d", want.String(), r.dec.InputOffset())
	}
	return true, nil
}

// object calls member for each key of the next value. member must consume the key's value.
func (r *reader) object(member func(key string) error) error {
	if ok, err := r.open('{'); !ok {
		return err
	}
	return r.members(member)
}

func (r *reader) members(member func(key string) error) error {
	for r.dec.More() {
		token, err := r.dec.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		if err := member(key); err != nil {
			return err
		}
	}
	_, err := r.dec.Token()
	return err
}

// array calls element, which must consume one value, for each element of the next value.
func (r *reader) array(element func() error) error {
	if ok, err := r.open('['); !ok {
		return err
	}
	for r.dec.More() {
		if err := element(); err != nil {
			return err
		}
	}
	_, err := r.dec.Token()
	return err
}

func (r *reader) skip() error { return r.dec.Decode(new(json.RawMessage)) }

// compact returns valid JSON without its indentation, which is about half of a state file.
func compact(raw []byte) string {
	var b bytes.Buffer
	if json.Compact(&b, raw) != nil {
		return "null"
	}
	return b.String()
}
