package plugin

import (
	"os"
	"path/filepath"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/provider/broker"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/shelf"
)

// CacheEntry is one thing in a broker's cache.
type CacheEntry struct {
	// Kind is "provider", "module", or "facts" for the schemas and checksums together.
	Kind     string    `json:"kind"`
	Name     string    `json:"name"`
	Bytes    int64     `json:"bytes"`
	LastUsed time.Time `json:"last_used"`
	InUse    bool      `json:"in_use,omitempty"`
}

// Cached lists what the cache holds for runs with that environment, the one used longest ago first. Nil means the process's.
func (b *Broker) Cached(env []string) []CacheEntry {
	dir := b.cacheDir(environ.Or(env))
	if dir == "" {
		return nil
	}
	providers, modules, facts := broker.Folders(dir)
	entries := cacheEntries(shelf.List(providers, modules), providers)
	if info, err := os.Stat(facts); err == nil {
		entries = append(entries, CacheEntry{Kind: "facts", Name: "schemas and checksums", Bytes: files.Size(facts), LastUsed: info.ModTime()})
	}
	return entries
}

// Prune removes the providers and modules that no run has used for so long, and returns them. Those in use stay.
func (b *Broker) Prune(env []string, unusedFor time.Duration) []CacheEntry {
	dir := b.cacheDir(environ.Or(env))
	if dir == "" {
		return nil
	}
	providers, modules, _ := broker.Folders(dir)
	return cacheEntries(shelf.Prune(-1, unusedFor, providers, modules), providers)
}

func cacheEntries(shelves []shelf.Shelf, providers string) (entries []CacheEntry) {
	for _, s := range shelves {
		kind := "module"
		if filepath.Dir(s.Dir) == providers {
			kind = "provider"
		}
		entries = append(entries, CacheEntry{kind, s.Label, s.Bytes, s.LastUsed, s.InUse})
	}
	return entries
}
