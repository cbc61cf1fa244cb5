package broker

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

const (
	// cacheFormat names the folder, so that another format never meets this one's files.
	cacheFormat = "v2"
	// minEntrySize is what a file is counted as at least, which bounds their number too.
	minEntrySize = 64 << 10
	// touchAfter is how old an entry's time of last use may get before a read renews it.
	touchAfter = time.Hour
)

// cache is a private folder of small files. Each is written whole and carries a
// checksum, so processes share it with no lock, and damage is only a miss.
type cache struct {
	dir      string
	maxBytes int64
	key      string
	grew     atomic.Bool
}

func openCache(options Options) (*cache, error) {
	if options.CacheDir == "" {
		return nil, errors.New("there is no cache folder; set TFRUN_CACHE_DIR")
	}
	// The first format kept its key beside its hashes, so whoever reads it can test guesses at a password.
	_ = os.RemoveAll(filepath.Join(options.CacheDir, "v1"))
	dir, err := privateDir(options.CacheDir, cacheFormat)
	if err != nil {
		return nil, fmt.Errorf("the cache cannot be used: %w", err)
	}
	return &cache{dir: dir, maxBytes: options.MaxCacheBytes, key: options.Key}, nil
}

// name derives an entry's name from parts, which whoever reads the cache can test guesses at.
func (c *cache) name(kind string, parts ...string) string { return keyedName("", kind, parts) }

// secretName is name for parts that may be secret. Only a machine with the same key finds the entry.
func (c *cache) secretName(kind string, parts ...string) string { return keyedName(c.key, kind, parts) }

func keyedName(key, kind string, parts []string) string {
	mac := hmac.New(sha256.New, []byte(key))
	for _, part := range parts {
		mac.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		mac.Write([]byte(part))
	}
	return kind + "-" + hex.EncodeToString(mac.Sum(nil))
}

// checksum covers the name, so that one entry cannot pass for another.
func checksum(name string, data []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(name)), crc32.IEEETable, data)
}

// has reports whether there is such an entry, and counts as a use of it.
func (c *cache) has(name string) bool {
	path := filepath.Join(c.dir, name)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > 2*maxSchemaSize {
		return false
	}
	if now := time.Now(); now.Sub(info.ModTime()) > touchAfter {
		_ = os.Chtimes(path, now, now)
	}
	return true
}

func (c *cache) get(name string) ([]byte, bool) {
	if !c.has(name) {
		return nil, false
	}
	data, err := os.ReadFile(filepath.Join(c.dir, name))
	end := len(data) - crc32.Size
	if err != nil || end < 0 || binary.BigEndian.Uint32(data[end:]) != checksum(name, data[:end]) {
		return nil, false
	}
	return data[:end], true
}

func (c *cache) put(name string, data []byte) error {
	path := filepath.Join(c.dir, name)
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		_ = os.RemoveAll(path)
	}
	c.grew.Store(true)
	return files.Replace(path, binary.BigEndian.AppendUint32(slices.Clip(data), checksum(name, data)), 0o600)
}

// remember is put for an entry whose loss costs only time.
func (c *cache) remember(name string, data []byte) { _ = c.put(name, data) }

func (c *cache) forget(name string) { _ = os.Remove(filepath.Join(c.dir, name)) }

// trim removes the entries used longest ago, until the rest fit.
func (c *cache) trim() {
	if !c.grew.Swap(false) {
		return
	}
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, info := range files {
		total += max(info.Size(), minEntrySize)
		if total > c.maxBytes {
			c.forget(info.Name())
		}
	}
}
