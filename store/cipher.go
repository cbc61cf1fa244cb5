package store

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
)

// The first byte of a value says how the rest is kept.
const (
	inTheClear = 'p'
	encrypted  = 'e'
)

// ErrWrongKey is the cause when none of a space's keys opens one of its records.
var ErrWrongKey = errors.New("the record was written with another key, or has been altered")

func cipherFor(key []byte) (cipher.AEAD, error) {
	if len(key) != 32 {
		return nil, fmt.Errorf("a key of the store has %d bytes, and needs 32", len(key))
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// seal binds the value to the record's key, so that one tenant's cannot be passed off as another's.
func (s Space) seal(record Record) ([]byte, error) {
	if len(s.Key) == 0 {
		return append([]byte{inTheClear}, record.Value...), nil
	}
	aead, err := cipherFor(s.Key)
	if err != nil {
		return nil, err
	}
	return aead.Seal([]byte{encrypted}, nil, record.Value, []byte(record.Key)), nil
}

func (s Space) open(record Record) ([]byte, error) {
	for _, key := range append([][]byte{s.Key}, s.FormerKeys...) {
		switch {
		case len(record.Value) == 0:
		case len(key) == 0 && record.Value[0] == inTheClear:
			return record.Value[1:], nil
		case len(key) > 0 && record.Value[0] == encrypted:
			aead, err := cipherFor(key)
			if err != nil {
				return nil, err
			}
			if value, err := aead.Open(nil, nil, record.Value[1:], []byte(record.Key)); err == nil {
				return value, nil
			}
		}
	}
	return nil, fmt.Errorf("%s: %w", record.Key, ErrWrongKey)
}
