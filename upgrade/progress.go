package upgrade

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/survey"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// resumeWithin bounds the age of a kept outcome, which knows nothing of later drift.
const resumeWithin = 24 * time.Hour

// progress is what an unfinished upgrade of one tree keeps for the next, outside
// the tree: a file for each root, so that a kill loses only those under way.
type progress struct {
	setup *setup
	// private is a temporary folder for this run, and dir holds the records.
	private, dir string
	// cache is the cache folder, unless the tree is inside it.
	cache string
	lock  *flock.Flock

	mu sync.Mutex
	// digests remembers the results of digest.
	digests map[string][]byte
}

// record is one root's file. The name of the folder that holds it has the format's version.
type record struct {
	Stamp string    `json:"stamp"`
	Time  time.Time `json:"time"`
	Root  Root      `json:"root"`
}

func shortHash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:32] }

// openProgress takes the lock on the tree. Its diagnostics can hold a warning.
func openProgress(u *setup) (p *progress, problems diags.Diagnostics) {
	temp, err := os.MkdirTemp("", survey.PrivatePrefix)
	if err != nil {
		problems.AddError(err)
		return nil, problems
	}
	p = &progress{setup: u, private: files.Physical(temp), digests: map[string][]byte{}}
	cache := engine.CacheDir(u.env)
	dir := filepath.Join(cache, "upgrades-v1", shortHash(u.estate.Dir))
	if cache == "" || os.MkdirAll(dir, 0o700) != nil {
		problems.Warn("Progress cannot be kept", "The cache folder cannot be written, so a rerun starts over. Set TFRUN_CACHE_DIR to one that can.")
		dir = p.private
	}
	if cache != "" && !files.Within(files.Physical(cache), u.estate.Dir) {
		p.cache = files.Physical(cache)
	}
	p.dir = filepath.Join(dir, "roots")
	p.lock = flock.New(filepath.Join(dir, "lock"))
	if err := p.claim(filepath.Join(dir, "private")); err != nil {
		problems.AddError(errors.Join(err, p.close(false)))
	}
	return p, problems
}

// claim takes the lock, and writes this run's private folder in the marker file.
func (p *progress) claim(marker string) error {
	locked, err := p.lock.TryLock()
	if !locked {
		return cmp.Or(err, diags.Failure(nil, "The tree is being upgraded already", "Another upgrade of "+p.setup.estate.Dir+" is running. Wait for it to end."))
	}
	// A run that was killed has left its copy of the tree, states included.
	if left, err := os.ReadFile(marker); err == nil && strings.HasPrefix(filepath.Base(string(left)), survey.PrivatePrefix) {
		_ = os.RemoveAll(string(left)) // it is in the temporary folder, and private
	}
	if p.setup.Args.Fresh {
		err = os.RemoveAll(p.dir)
	}
	return errors.Join(err, os.MkdirAll(p.dir, 0o700), files.Replace(marker, []byte(p.private), 0o600))
}

// omits picks what is neither copied nor counted as a root's input.
func (p *progress) omits(path string) bool {
	return p.setup.estate.IsDataDir(path) || path == p.private || path == p.cache
}

// close lets go of the tree, and forgets an upgrade that is complete.
func (p *progress) close(complete bool) (err error) {
	if complete {
		err = os.RemoveAll(p.dir)
	}
	return errors.Join(err, p.lock.Close(), os.RemoveAll(p.private))
}

// path names a record after the root, and for any workspace but the root's first also after that.
func (p *progress) path(j *job) string {
	name := strings.TrimSuffix(j.Dir+"@"+j.Variant, "@")
	if j.isOther {
		name += "\x00" + j.Workspace
	}
	return filepath.Join(p.dir, shortHash(name)+".json")
}

func (p *progress) read(j *job) (r record) {
	text, _ := os.ReadFile(p.path(j))
	_ = json.Unmarshal(text, &r) // A file that is missing or cut short gives no stamp, so the root is planned again.
	return r
}

// earlier returns the root's outcome in the last run, if nothing that led to it has changed.
func (p *progress) earlier(ctx context.Context, j *job) (root Root, valid bool) {
	r := p.read(j)
	stamp, err := p.stamp(ctx, j)
	return r.Root, err == nil && stamp == r.Stamp && time.Since(r.Time) <= resumeWithin
}

// keep records a root's outcome. One that was resumed keeps its age.
func (p *progress) keep(ctx context.Context, j *job) error {
	stamp, err := p.stamp(ctx, j)
	if err != nil {
		return err
	}
	r := record{Stamp: stamp, Time: time.Now(), Root: j.Root}
	if j.Resumed {
		r.Time = p.read(j).Time
	}
	return files.Replace(p.path(j), jsontree.Marshal(r), 0o600)
}

// ownChange calls change, in which this run itself writes in the folders, and then records the
// jobs' outcomes anew. An outcome whose files somebody else has changed is not recorded.
func (p *progress) ownChange(ctx context.Context, jobs []*job, folders []string, change func()) {
	forget := func() {
		for _, dir := range folders {
			delete(p.digests, dir)
		}
	}
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !j.planned() })
	forget()
	for _, j := range jobs {
		stamp, err := p.stamp(ctx, j)
		j.edited = j.edited || err != nil || stamp != p.read(j).Stamp
	}
	change()
	forget()
	for _, j := range jobs {
		if j.planned() && !j.edited {
			_ = p.keep(context.WithoutCancel(ctx), j) // without the record, a rerun plans the root again
		}
	}
}

// inputs lists the folders whose digests cover what a root may read: all of the
// tree but the other roots and their modules.
func (p *progress) inputs(j *job) []string {
	e := p.setup.estate
	dirs := append([]string{e.Dir}, j.folder.Modules...)
	for dir := filepath.Dir(j.folder.Dir); dir != e.Dir && files.Within(e.Dir, dir); dir = filepath.Dir(dir) {
		if e.Folders[dir] != nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// stamp sums up what a root's outcome depends on, other than the infrastructure itself.
func (p *progress) stamp(ctx context.Context, j *job) (string, error) {
	u := p.setup
	sum := sha256.New()
	add := func(parts ...any) { sum.Write(jsontree.Marshal(parts)) }
	add(u.target.Name, u.target.Version, u.Args.Noise, []string(u.Args.BackendConfig), j.Workspace, j.stateID)
	for _, entry := range slices.Sorted(slices.Values(u.env)) {
		if strings.HasPrefix(entry, engine.EnvVariablePrefix) {
			add(entry)
		}
	}
	for _, v := range j.vars {
		content, _ := v.Reveal()
		file, _ := textfile.ReadRaw(files.Resolve(j.folder.Dir, v.Path)) // none for a value
		add(v.Name, content, file)
	}
	for _, dir := range p.inputs(j) {
		digest, err := p.digest(ctx, dir)
		if err != nil {
			return "", err
		}
		add(digest)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}

// digest sums the files under dir, as far as the next folders of configuration.
func (p *progress) digest(ctx context.Context, dir string) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if digest, ok := p.digests[dir]; ok {
		return digest, nil
	}
	sum := sha256.New()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && path != dir && (p.setup.estate.Folders[path] != nil || entry.Name() == ".git" || p.omits(path)):
			return fs.SkipDir
		default:
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				fmt.Fprintf(sum, "%q %d\n", path, info.Size())
				if f, err := os.Open(path); err == nil { // what cannot be read is no input
					_, _ = io.Copy(sum, f)
					f.Close()
				}
			}
		}
		return ctx.Err()
	})
	if err == nil {
		p.digests[dir] = sum.Sum(nil)
	}
	return p.digests[dir], err
}
