package bundle

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Request is a plan that has just been made, and what is known of it.
type Request struct {
	Plan    *planfile.File
	Project *project.Snapshot
	// Began is when the engine began to plan.
	Began time.Time
	// Secrets are the run's. A file that holds one is left out, unless the configuration reads it.
	Secrets *redact.Set
	// Path is the private file that the bundle is written to.
	Path string
}

// Pack returns a bundle, and the paths of the files that were left out for their secrets. An error says why the plan cannot travel.
func Pack(r Request) (packed *planfile.File, leftOut []string, err error) {
	if !r.Plan.Readable {
		return nil, nil, errors.New("it is encrypted, or kept on a remote service")
	}
	plan, withheld, credentials, err := withoutCredentials(r.Plan)
	if err != nil {
		return nil, nil, err
	}
	c := &collector{Request: r, files: map[string]file{}, entries: map[string][]byte{}, leftOut: map[string]bool{}}
	m := manifest{Version: formatVersion, Withheld: withheld, DataDir: spelledDataDir(r.Project.Folder)}
	if err := errors.Join(c.addConfiguration(plan), c.addFiles()); err != nil {
		return nil, nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		m.Files = append(m.Files, c.files[name])
	}
	m.Modules, err = c.readModules()
	if err != nil {
		return nil, nil, err
	}
	m.Root = rootAmong(r.Project.Dir, m.Files)
	if err := cmp.Or(m.notePlace(r), m.check(), checkNoneHeld(credentials, plan, m, c.entries)); err != nil {
		return nil, nil, err
	}
	c.entries[planfile.BundleEntry] = jsontree.Marshal(m)
	saved, err := plan.WithEntries(c.entries).SaveAs(r.Path)
	if err == nil {
		packed, err = saved.Read() // which holds it to a plan's limits
	}
	return packed, slices.Sorted(maps.Keys(c.leftOut)), err
}

func spelledDataDir(folder project.Folder) string {
	return filepath.ToSlash(filepath.Clean(engine.DataDir(folder.Env)))
}

// rootAmong gives as many of the last names in dir as the files go up from it.
func rootAmong(dir string, all []file) string {
	root := "."
	dir = files.Physical(dir)
	for _, f := range all {
		for !fs.ValidPath(path.Join(root, f.Path)) && dir != filepath.Dir(dir) {
			root = path.Join(filepath.Base(dir), root)
			dir = filepath.Dir(dir)
		}
	}
	return root
}

var makesAbsolutePath = regexp.MustCompile(`\babspath\s*\(|\bpath\.cwd\b`)

// notePlace looks for the folder's own paths in the planned values. The engine works those out again, and fails in mid-apply if they differ.
func (m *manifest) notePlace(r Request) error {
	changes, changesErr := r.Plan.Changes()
	sources, sourcesErr := r.Plan.AllSources()
	isPlanned := func(text string) bool {
		return slices.ContainsFunc(changes, func(c planfile.Change) bool { return bytes.Contains(c.After, []byte(text)) })
	}
	mayBeAbsolute := slices.ContainsFunc(sources, func(s planfile.Source) bool { return makesAbsolutePath.Match(s.Text) })
	if mayBeAbsolute && (isPlanned(filepath.ToSlash(r.Project.Dir)) || isPlanned(filepath.ToSlash(files.Physical(r.Project.Dir)))) {
		m.NeedsDir = files.Physical(r.Project.Dir)
	}
	m.NeedsDataDir = isPlanned(m.DataDir + "/modules/")
	return cmp.Or(changesErr, sourcesErr)
}
