package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/progress"
)

// MismatchError means that an installed provider is not the one that the lock file names.
type MismatchError struct{ Address, Version, Dir string }

func (e *MismatchError) Error() string {
	return fmt.Sprintf("the package for %s %s in %s matches none of the checksums in %s", e.Address, e.Version, e.Dir, engine.LockFileName)
}

type fileIdentity struct {
	node, content string
	changed       time.Time
}

// listing is a package's files as they were at one moment.
type listing struct {
	files []string
	// identity differs once any file is changed, added or removed.
	identity string
	// settled is when a further change is sure to get a later timestamp than the last.
	settled time.Time
}

// list takes a lone file too, whose name in the listing is ".".
func list(dir string) (l listing, err error) {
	l.files = []string{"."}
	if info, statErr := os.Stat(dir); statErr != nil || info.IsDir() {
		l.files, err = dirhash.DirFiles(dir, "")
	}
	if err != nil {
		return l, err
	}
	var text strings.Builder
	for _, name := range l.files {
		id, err := identify(filepath.Join(dir, name))
		if err != nil {
			return l, err
		}
		fmt.Fprintf(&text, "%q %s %s\n", name, id.node, id.content)
		tick := 20 * time.Millisecond
		if id.changed.Nanosecond() == 0 {
			tick = 2 * time.Second
		}
		if settled := id.changed.Add(tick); settled.After(l.settled) {
			l.settled = settled
		}
	}
	l.identity = text.String()
	return l, nil
}

// installed is a provider package that matched the lock file.
type installed struct {
	address, dir, program string
	// hash is its checksum in the lock file, and identity the files that had it.
	hash, identity string
	files          []string
	cache          *cache
}

// verify does the check that the engine skips for a reattached provider. It
// hashes the package in place unless these very files were hashed before.
func verify(ctx context.Context, c *cache, lock config.Locked, place string) (*installed, error) {
	if !slices.ContainsFunc(lock.Hashes, func(h string) bool { return strings.HasPrefix(h, "h1:") }) {
		return nil, errors.New("the lock file has no checksum for its unpacked files")
	}
	dir, err := filepath.EvalSymlinks(place)
	if err != nil {
		return nil, errors.New("it is not installed")
	}
	l, hash, err := hashFiles(ctx, c, lock.Address, dir)
	if err != nil {
		return nil, err
	}
	p := &installed{address: lock.Address, dir: dir, hash: hash, identity: l.identity, files: l.files, cache: c}
	if !slices.Contains(lock.Hashes, p.hash) {
		return nil, &MismatchError{lock.Address, lock.Version, place}
	}
	// The engine runs the first file with the provider's name.
	prefix := "terraform-provider-" + path.Base(lock.Address)
	for _, name := range slices.Sorted(slices.Values(l.files)) {
		if rest, ok := strings.CutPrefix(name, prefix); ok && !strings.Contains(name, "/") && (rest == "" || rest[0] == '_' || rest[0] == '.') {
			p.program = filepath.Join(place, name)
			return p, nil
		}
	}
	return nil, errors.New("its package holds no program")
}

// hashFiles gives the checksum of the package in dir, which is remembered by the files' identity.
func hashFiles(ctx context.Context, c *cache, what, dir string) (l listing, hash string, err error) {
	began := time.Now()
	l, err = list(dir)
	if err != nil {
		return l, "", err
	}
	entry := c.name("hash", l.identity)
	if known, ok := c.get(entry); ok {
		return l, string(known), nil
	}
	var read progress.Counter
	end := progress.Track(ctx, "Hashing "+what, files.Size(dir), read.Load)
	hash, err = dirhash.Hash1(l.files, func(name string) (io.ReadCloser, error) {
		f, err := os.Open(filepath.Join(dir, name))
		return struct {
			io.Reader
			io.Closer
		}{io.TeeReader(interruptible{ctx, f}, &read), f}, err
	})
	end()
	// A file that changed meanwhile may have been hashed as it never was, but then no lock file has that checksum.
	if after, _ := list(dir); err == nil && began.After(l.settled) && after.identity == l.identity {
		c.remember(entry, []byte(hash))
	}
	return l, hash, err
}

// unchanged checks that the program's folder still holds what was verified. A backup
// or a chmod gives a file another identity, and leaves its content alone.
func (p *installed) unchanged(ctx context.Context) error {
	dir, err := filepath.EvalSymlinks(filepath.Dir(p.program)) // the link may now lead elsewhere
	if l, listErr := list(dir); err == nil && listErr == nil && l.identity == p.identity {
		return nil
	}
	if _, hash, hashErr := hashFiles(ctx, p.cache, p.address, dir); err == nil && hashErr == nil && hash == p.hash {
		return nil
	}
	return errors.New("its files changed during the run")
}

// interruptible lets a cancelled run stop in the middle of a gigabyte.
type interruptible struct {
	ctx context.Context
	io.ReadCloser
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.ReadCloser.Read(p)
}
