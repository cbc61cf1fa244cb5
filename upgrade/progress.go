package upgrade

import (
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
	"github.com/tfrun-sdk/tfrun/internal/atomicfile"
	"github.com/tfrun-sdk/tfrun/internal/config"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/jsontree"
	"github.com/tfrun-sdk/tfrun/internal/treecopy"
)

const (
	// resumeWithin bounds the age of a kept outcome, which knows nothing of later drift.
	resumeWithin  = 24 * time.Hour
	privatePrefix = "tfrun-upgrade-"
)

// progress is what an unfinished upgrade of one tree keeps for the next, outside
// the tree: a file for each root, so that a kill loses only those under way.
type progress struct {
	u *upgrade
	// private is a temporary folder for this run.
	private    string
	cache, dir string
	lock       *flock.Flock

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

func openProgress(u *upgrade) (*progress, error) {
	temp, err := os.MkdirTemp("", privatePrefix)
	if err != nil {
		return nil, err
	}
	p := &progress{u: u, digests: map[string][]byte{}}
	if p.private, err = physical(temp); err != nil {
		return nil, err
	}
	cache := engine.CacheDir(u.env)
	dir := filepath.Join(cache, "upgrades-v1", shortHash(u.estate.dir))
	if cache == "" || os.MkdirAll(dir, 0o700) != nil {
		u.problems.Warn("Progress cannot be kept", "The cache folder cannot be written, so a rerun starts over. Set TFRUN_CACHE_DIR to one that can.")
		dir = p.private
	}
	p.cache, _ = physical(cache)
	if cache == "" || treecopy.Within(p.cache, u.estate.dir) {
		p.cache = ""
	}
	p.dir, p.lock = filepath.Join(dir, "roots"), flock.New(filepath.Join(dir, "lock"))
	if locked, err := p.lock.TryLock(); !locked {
		var problems diags.Diagnostics
		if problems.AddError(err); err == nil {
			problems.Fail(nil, "The tree is being upgraded already", "Another upgrade of "+u.estate.dir+" is running. Wait for it to end.")
		}
		return nil, errors.Join(problems.Err(), os.RemoveAll(p.private))
	}

	// A run that was killed has left its copy of the tree, states included.
	marker := filepath.Join(dir, "private")
	if left, err := os.ReadFile(marker); err == nil && strings.HasPrefix(filepath.Base(string(left)), privatePrefix) {
		_ = os.RemoveAll(string(left)) // it is in the temporary folder, and private
	}
	if u.Args.Fresh {
		err = os.RemoveAll(p.dir)
	}
	if err = errors.Join(err, os.MkdirAll(p.dir, 0o700), atomicfile.Write(marker, []byte(p.private), 0o600)); err != nil {
		return nil, errors.Join(err, p.close(false))
	}
	return p, nil
}

// close lets go of the tree, and forgets an upgrade that is complete.
func (p *progress) close(complete bool) (err error) {
	if complete {
		err = os.RemoveAll(p.dir)
	}
	return errors.Join(err, p.lock.Close(), os.RemoveAll(p.private))
}

func (p *progress) path(j *job) string { return filepath.Join(p.dir, shortHash(j.Dir)+".json") }

func (p *progress) read(j *job) (r record) {
	text, _ := os.ReadFile(p.path(j))
	if json.Unmarshal(text, &r) != nil {
		return record{} // the root is planned again
	}
	return r
}

// resume gives the root its earlier outcome, if nothing that led to it has changed.
func (p *progress) resume(ctx context.Context, j *job) bool {
	r := p.read(j)
	if r.Stamp == "" || time.Since(r.Time) > resumeWithin {
		return false
	}
	if stamp, err := p.stamp(ctx, j); err != nil || stamp != r.Stamp {
		return false
	}
	j.Root, j.Resumed = r.Root, true
	return true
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
	return atomicfile.Write(p.path(j), jsontree.Marshal(r), 0o600)
}

// across keeps the jobs' outcomes valid across a change that this run itself
// makes in the folders, and across no other.
func (p *progress) across(ctx context.Context, jobs []*job, folders []string, change func()) {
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
	e := p.u.estate
	dirs := append([]string{e.dir}, j.modules...)
	for dir := filepath.Dir(j.dir); dir != e.dir && treecopy.Within(e.dir, dir); dir = filepath.Dir(dir) {
		if e.folders[dir] != nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// stamp sums up what a root's outcome depends on, other than the infrastructure itself.
func (p *progress) stamp(ctx context.Context, j *job) (string, error) {
	u, sum := p.u, sha256.New()
	add := func(parts ...any) { sum.Write(jsontree.Marshal(parts)) }
	add(u.target.Name, u.target.Version, u.Args.Noise, []string(u.Args.BackendConfig), j.Workspace, j.stateMark)
	for _, entry := range slices.Sorted(slices.Values(u.env)) {
		if strings.HasPrefix(entry, "TF_VAR_") {
			add(entry)
		}
	}
	for _, v := range j.vars {
		content, _ := v.Reveal()
		file, _ := readRaw(config.Resolve(j.dir, v.Path)) // none for a value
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
		case entry.IsDir() && path != dir && (p.u.estate.folders[path] != nil || entry.Name() == ".git" || p.u.omits(path)):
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
