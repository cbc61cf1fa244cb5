// Package bundle saves a plan with all that its apply needs, and unpacks it elsewhere.
//
// A bundle is the plan's own zip archive, without its backend's credentials, and with more entries:
//
//	tfrun-bundle.json     the manifest
//	tfrun-bundle/DIGEST   the content of each file, once
//
// So the engine can read it as a plan, and no entry's name is ever taken for a path.
package bundle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project/code"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// The limits of a bundle. Files with the same content count once towards maxContent.
const (
	maxFiles    = 50_000
	maxContent  = 256 << 20
	maxUnpacked = 2 << 30
	maxManifest = 32 << 20
)

const formatVersion = 1

// manifest is a stored format.
type manifest struct {
	Version int `json:"version"`
	// Root is the root module's path in the smallest folder that holds all the files.
	Root string `json:"root"`
	// Files has paths from the root module. Modules has those of fetched packages, from the folder that holds them all.
	Files   []file `json:"files"`
	Modules []file `json:"modules"`
	// DataDir is the data directory as the plan's list of modules spells it.
	DataDir string `json:"data_dir"`
	// NeedsDir is the root module's absolute path, if a planned value has that. NeedsDataDir says that one has DataDir.
	NeedsDir     string `json:"needs_dir,omitempty"`
	NeedsDataDir bool   `json:"needs_data_dir,omitempty"`
	// Withheld names the backend's settings from which a credential was taken.
	Withheld []string `json:"withheld,omitempty"`
}

type file struct {
	Path       string `json:"path"`
	Digest     string `json:"digest"`
	Size       int64  `json:"size"`
	Executable bool   `json:"executable,omitempty"`
	Role       role   `json:"role,omitempty"`
}

// role says what becomes of a file in a checkout that has another at its path.
type role string

const (
	// mayBeRead stays, with a warning. Only a program could tell whether it matters.
	mayBeRead role = ""
	// configuration stays, since the engine takes the plan's.
	configuration role = "configuration"
	// read refuses the apply.
	read role = "read"
	// built is replaced. The plan has made it, as it makes an archive.
	built role = "built"
)

func contentEntry(digest string) string { return "tfrun-bundle/" + digest }

// Bundle is one whose manifest has been checked.
type Bundle struct {
	manifest
	plan *planfile.File
}

// Open returns nil for a plan that is no bundle. The plan may be nil.
func Open(plan *planfile.File) (*Bundle, error) {
	if plan == nil || plan.BundleDigest == "" {
		return nil, nil
	}
	b := &Bundle{plan: plan}
	text, err := plan.Entry(planfile.BundleEntry, maxManifest)
	if err == nil {
		err = json.Unmarshal(text, &b.manifest)
	}
	if b.Version > formatVersion {
		err = fmt.Errorf("it has version %d, and this tfrun reads version %d", b.Version, formatVersion)
	}
	if err := cmp.Or(err, b.check()); err != nil {
		return nil, unusable(err)
	}
	return b, nil
}

func unusable(cause error) error {
	return report.InvalidArguments("Cannot use the bundle", "Nothing was changed. The cause: %s.", cause)
}

// check holds the manifest to the limits, and to its own folder.
func (m manifest) check() error {
	all := slices.Concat(m.Files, m.Modules)
	var content, unpacked int64
	counted := map[string]bool{}
	for i, f := range all {
		inside := f.Path
		if i < len(m.Files) {
			inside = path.Join(m.Root, f.Path)
		}
		if !staysInside(inside) || inside == "." || path.Clean(f.Path) != f.Path || path.IsAbs(f.Path) {
			return fmt.Errorf("the path %q leads out of its folder, or into one of git's", f.Path)
		}
		size := min(max(f.Size, 0), maxContent+1)
		unpacked += size
		if !counted[f.Digest] {
			content += size
		}
		counted[f.Digest] = true
	}
	if !staysInside(m.Root) {
		return fmt.Errorf("the root module's path %q leads out of its folder", m.Root)
	}
	return checkSize(len(all), content, unpacked)
}

func staysInside(name string) bool {
	_, err := filepath.Localize(name)
	return err == nil && !slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git")
}

func checkSize(count int, content, unpacked int64) error {
	if count > maxFiles || content > maxContent || unpacked > maxUnpacked {
		return fmt.Errorf("its files pass the limit of %d files and %d MiB", maxFiles, maxContent>>20)
	}
	return nil
}

func (b *Bundle) content(f file) ([]byte, error) {
	content, err := b.plan.Entry(contentEntry(f.Digest), min(f.Size, maxContent))
	if err != nil || code.Digest(content) != f.Digest {
		return nil, unusable(fmt.Errorf("its copy of %s is damaged", f.Path))
	}
	return content, nil
}

// NeedsItsPlace reports whether the plan's values hold a path of the folder where it was made.
func (b *Bundle) NeedsItsPlace() bool { return b.NeedsDir != "" || b.NeedsDataDir }

// CheckKeys refuses a backend that lacks the key which the planned one encrypted its state with. A new state would be saved in the clear.
func (b *Bundle) CheckKeys(settings backend.Settings, env environ.Env) error {
	for _, name := range b.Withheld {
		if variable, isKey := engine.EncryptionKeyVariable(name); isKey && settings[name] == nil && env.Get(variable) == "" {
			return unusable(fmt.Errorf("it does not hold the backend's %s, so give that with -backend-config", name))
		}
	}
	return nil
}
