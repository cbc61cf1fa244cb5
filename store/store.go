// Package store keeps states and runs in a host's own database, so that any replica of a service can go on
// where another stopped. Put a [Space] in command.Host.Store.
//
// A database needs only the small interface [Store]. Package pgstore has it for PostgreSQL, and
// package storetest checks any other.
package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Store is an ordered map with conditional writes. It is used from many goroutines and processes.
// Keys are printable ASCII without spaces, and compare as bytes. A value may be as large as a state or a plan.
type Store interface {
	// Read returns the records in the range, in the order of their keys. It sees each write
	// whole or not at all, and sees all that have returned.
	Read(ctx context.Context, keys Range) ([]Record, error)
	// Write makes the whole change durable, or none of it. If a record is not as expected, the error
	// is [ErrConflict]. Writes that expect a common key happen one after the other.
	Write(ctx context.Context, change Change) error
	// Address says how tfrun's helper process opens this same store: with the
	// function that was given to [Register] for the driver. It may hold a password.
	Address() (driver, address string)
}

// Record is one entry of a store.
type Record struct {
	Key   string
	Value []byte
	// Stamp is a short text that a later write can expect. It is never encrypted.
	Stamp string
	// Age is the time since the record was last put, by the store's own clock. Write ignores it.
	Age time.Duration
}

// Range is the keys from From up to To, without To itself.
type Range struct{ From, To string }

// Key is the range of one key.
func Key(key string) Range { return Range{key, key + " "} }

// Prefix is the range of the keys that begin with prefix.
func Prefix(prefix string) Range { return Range{prefix, prefix + "\x7f"} }

// Change is one write. What it removes goes before what it puts.
type Change struct {
	// Expect holds the stamps that these keys must have. "" expects no record, or one with no stamp.
	Expect map[string]string
	Remove []Range
	// Put has each key at most once.
	Put []Record
}

// ErrConflict is the error of a write whose expectation does not hold.
var ErrConflict = errors.New("a record in the store is not as expected")

// ErrUnavailable is the cause when a command could not read or write its store.
var ErrUnavailable = errors.New("the store cannot be used")

var drivers sync.Map

// Register makes a kind of store known to [Open]. Call it from an init function, so that it also runs in the helper.
func Register(driver string, open func(address string) (Store, error)) { drivers.Store(driver, open) }

// Open opens a store by its [Store.Address].
func Open(driver, address string) (Store, error) {
	open, known := drivers.Load(driver)
	if !known {
		return nil, fmt.Errorf("no store has been registered as %q", driver)
	}
	return open.(func(string) (Store, error))(address)
}
