// Package storelink has what a run's host and its helpers need in order to write to one run in a store.
package storelink

import (
	"cmp"
	"context"
	"time"

	"github.com/tfrun-sdk/tfrun/store"
)

// Link is a [store.Space] that can be sent to another process, as JSON. It holds the key and the database's password.
type Link struct {
	Driver, Address, Name string
	Key                   []byte
	FormerKeys            [][]byte
	Lease                 time.Duration
	// opened is nil until the store is used in this process.
	opened store.Store
}

// To returns the link to a space.
func To(space store.Space) Link {
	driver, address := space.Store.Address()
	return Link{driver, address, space.Name, space.Key, space.FormerKeys, cmp.Or(space.Lease, 30*time.Second), space.Store}
}

// Open makes a link that has come from another process usable.
func (l *Link) Open() (err error) {
	if l.opened == nil {
		l.opened, err = store.Open(l.Driver, l.Address)
	}
	return err
}

// Space returns the space of a link that is open.
func (l Link) Space() store.Space {
	return store.Space{Store: l.opened, Name: l.Name, Key: l.Key, FormerKeys: l.FormerKeys, Lease: l.Lease}
}

// bounded is for one request. A run's cancel does not end it, since a cancelled run has yet to save what it did.
func (l Link) bounded() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), max(l.Lease, 10*time.Second))
}

// Read is [store.Space.Read].
func (l Link) Read(keys store.Range) ([]store.Record, error) {
	ctx, cancel := l.bounded()
	defer cancel()
	return l.Space().Read(ctx, keys)
}

// Get returns the record with the key, or the zero one.
func (l Link) Get(key string) (store.Record, error) {
	records, err := l.Read(store.Key(key))
	if len(records) == 0 {
		return store.Record{}, err
	}
	return records[0], nil
}

// Write is [store.Space.Write].
func (l Link) Write(change store.Change) error {
	ctx, cancel := l.bounded()
	defer cancel()
	return l.Space().Write(ctx, change)
}

// Log is the place in a store of one apply's log of operations.
type Log struct {
	Link Link
	// Expect holds for as long as the run has not been taken over.
	Expect map[string]string
	File   File
}
