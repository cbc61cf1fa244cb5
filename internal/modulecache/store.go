package modulecache

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/progress"
	"github.com/tfrun-sdk/tfrun/internal/sys/shelf"
)

// Format names the store's folder in a cache, so that another format never meets this one's files.
const Format = "modules-v1"

// The files of a shelf. The digest is written last.
const (
	contentDir = "content"
	digestFile = "digest"
)

// content is what a source has said that it holds now.
type content struct {
	remote
	label string
	// identity stays the same for as long as the files do.
	identity []string
	// accept makes a download fit to keep. It fails for one that may be anything but this content.
	accept func(dir string) error
}

// ask finds out what a package holds now, with the run's credentials. Name stands for it if a registry has led to it.
func (p *placer) ask(ctx context.Context, r remote, name string) (content, error) {
	c := content{remote: r, label: cmp.Or(name, strings.TrimSpace(r.public()+" "+r.ref))}
	if r.isGit {
		commit, witness, err := p.askGit(ctx, r)
		c.identity = []string{r.public(), r.ref, r.depth, commit, witness}
		c.accept = func(dir string) error { return cmp.Or(checkClone(ctx, p.Env, dir, commit), forgetCredentials(dir)) }
		return c, err
	}
	validator, err := once(p, "validator "+r.url, func() (string, error) { return p.sources.ArchiveValidator(ctx, r.url) })
	// A registry may sign each URL anew.
	c.identity = []string{cmp.Or(name, engine.WithoutSecretsInURL(r.address)), validator}
	c.accept = func(string) error {
		if now, _ := p.sources.ArchiveValidator(ctx, r.url); now != validator {
			return errors.New("the archive has changed")
		}
		return nil
	}
	return c, err
}

// copyTo puts the content at a place in the run's folder. It downloads it unless the store has it, or another run is doing so.
func (p *placer) copyTo(ctx context.Context, c content, place string) error {
	dir := filepath.Join(p.Store, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %o", c.identity, p.modes))))
	release, err := shelf.Hold(dir, c.label)
	if err != nil {
		return err
	}
	defer func() {
		release()
		if !files.Exists(filepath.Join(dir, digestFile)) {
			shelf.Remove(dir, time.Now())
		}
	}()
	if !isWhole(dir) {
		done, err := shelf.TakeTurn(ctx, dir)
		defer done()
		if err != nil {
			return err
		}
		if !isWhole(dir) {
			return p.download(ctx, c, dir, place)
		}
	}
	return p.Project.Bounds.Place(filepath.Join(dir, contentDir), place)
}

// download has the engine fetch the package, and keeps it on the shelf if it can.
func (p *placer) download(ctx context.Context, c content, dir, place string) error {
	private, err := os.MkdirTemp(p.Scratch.Dir, "module-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(private)
	scratch := p.Scratch
	scratch.Dir = private
	end := progress.Track(ctx, "Downloading "+c.label, 0, func() int64 { return files.Size(scratch.DataDir()) })
	fetched, err := scratch.FetchPackage(ctx, c.address)
	end()
	if err != nil {
		return err
	}
	if err := p.Project.Bounds.Place(fetched, place); err != nil {
		return err
	}
	p.downloaded.Store(true)
	if c.accept(fetched) == nil {
		_ = keep(fetched, dir) // the next run downloads it again
	}
	return nil
}

func keep(fetched, dir string) error {
	digest, err := digestOf(fetched)
	if err == nil {
		err = files.Bounds(nil).Place(fetched, filepath.Join(dir, contentDir))
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, digestFile), digest, 0o600)
}

// isWhole reports whether a shelf still has what was put there. A copy from another machine may have lost files or modes.
func isWhole(dir string) bool {
	kept, _ := os.ReadFile(filepath.Join(dir, digestFile))
	now, err := digestOf(filepath.Join(dir, contentDir))
	return err == nil && bytes.Equal(kept, now)
}

func digestOf(dir string) ([]byte, error) {
	all := sha256.New()
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		target, _ := os.Readlink(path) // most are no links
		fmt.Fprintf(all, "%q %s %q\n", path[len(dir):], info.Mode().Type()|info.Mode().Perm(), target)
		if !info.Mode().IsRegular() {
			return nil
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		fmt.Fprintln(all, info.Size())
		_, err = io.Copy(all, file)
		return err
	})
	return fmt.Appendf(nil, "%x\n", all.Sum(nil)), err
}

// newModes returns the mode that a new folder gets in dir. A clone's files get theirs from the same umask.
func newModes(dir string) (fs.FileMode, error) {
	probe := filepath.Join(dir, "modes-"+rand.Text())
	if err := os.Mkdir(probe, 0o777); err != nil {
		return 0, err
	}
	defer os.Remove(probe)
	info, err := os.Stat(probe)
	if err != nil {
		return 0, err
	}
	return info.Mode().Perm(), nil
}
