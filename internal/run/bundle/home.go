package bundle

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/report"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// home says that a folder which had no configuration has been given to a bundle. It is a stored format.
type home struct {
	Version int    `json:"version"`
	Digest  string `json:"digest"`
	Root    string `json:"root"`
}

func homePath(top string) string {
	return filepath.Join(top, engine.DefaultDataDir, "tfrun-bundle.json")
}

func readHome(top string) (h home, found bool) {
	text, _ := files.Bounds{files.Physical(top)}.ReadFile(homePath(top)) // most folders have none
	found = json.Unmarshal(text, &h) == nil && staysInside(h.Root)
	return h, found
}

// RootIn returns the root module of the bundle that has been given the folder, or "".
func RootIn(top string) string {
	if h, found := readHome(top); found {
		return filepath.Join(top, filepath.FromSlash(h.Root))
	}
	return ""
}

// IsCheckout reports whether the folder has a configuration of its own.
func IsCheckout(dir string) bool {
	names, _ := config.FileNames(dir, true) // the run reports a folder that cannot be read
	return len(names) > 0 && RootIn(dir) == ""
}

// Occupy gives the bundle a folder that is no checkout, and makes the folder of its root module there.
func (b *Bundle) Occupy(top string) error {
	bounds := files.Bounds{files.Physical(top)}
	dataDir, err := bounds.OpenRoot(filepath.Dir(homePath(top)))
	if err != nil {
		return unusable(err)
	}
	defer dataDir.Close()
	// A link appears whole, and only for the first who makes it.
	own := rand.Text()
	err = dataDir.WriteFile(own, jsontree.Marshal(home{formatVersion, b.plan.BundleDigest, b.Root}), 0o644)
	if err == nil {
		err = dataDir.Link(own, filepath.Base(homePath(top)))
	}
	_ = dataDir.Remove(own)
	if h, _ := readHome(top); h.Digest != b.plan.BundleDigest && errors.Is(err, fs.ErrExist) {
		return report.InvalidArguments("The folder has another bundle", "Apply this one in an empty folder. If the other's apply was killed, run `tfrun recover` here first.")
	} else if h.Digest != b.plan.BundleDigest {
		return unusable(err)
	}
	root, err := bounds.OpenRoot(RootIn(top))
	if err != nil {
		return unusable(err)
	}
	return root.Close()
}
