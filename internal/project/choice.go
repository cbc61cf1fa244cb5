package project

import (
	"bytes"
	"path/filepath"
	"slices"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/pins"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// Wishes returns the request with all that the folder says of its engine.
func (s Source) Wishes(request engine.Request) engine.Request {
	request.NeedsOpenTofu = s.NeedsOpenTofu()
	request.Constraints = s.RequiredVersions
	request.OwnConstraints = s.openTofuVersions

	root, _ := s.reader.Module(".", request.NeedsOpenTofu)
	pinned := pins.Read(s.Bounds, s.Dir, s.Env, root.RequiredVersions)
	request.Pins = pinned.ByEngine
	// A pin above the folder does not take it from the engine that it has been used with.
	if pinned.InFolder || !s.usedWith(engine.Terraform) {
		request.Pinned = pinned.Only
	}
	return request
}

// AfterFetching returns the source with the modules that an init has fetched. A
// failed init records none of them, so they are found by its problems. The lock
// file stays as it was, since the engine that ran may be the wrong one.
func (s Source) AfterFetching(problems diags.Diagnostics) Source {
	s.reader.Forget(s.DataDir())
	s.manifest = s.readInitFile(s.manifest.path)
	for _, d := range problems {
		if d.Range != nil && files.Within(s.DataDir(), files.Resolve(s.Dir, d.Range.Filename)) {
			s.unrecorded = append(slices.Clip(s.unrecorded), filepath.Dir(d.Range.Filename))
		}
	}
	return s
}

// modules lists all that are known, the root first.
func (s Source) modules(openTofu bool) []*config.Module {
	all := s.tree(openTofu).Modules
	for _, dir := range s.unrecorded {
		m, _ := s.reader.Module(dir, openTofu) // the engine reports its mistakes
		all = append(all, m)
	}
	return all
}

// usedWith reports whether the lock file has providers from that engine's registry.
func (s Source) usedWith(name string) bool {
	return bytes.Contains(s.lockFile.text, []byte(engine.Registry(name == engine.OpenTofu)+"/"))
}

// NeedsOpenTofu reports whether the folder has been written for OpenTofu, or used with it.
func (s Source) NeedsOpenTofu() bool {
	modules := s.modules(true)
	if s.usedWith(engine.OpenTofu) || modules[0].HasTofuFiles {
		return true
	}
	return slices.ContainsFunc(modules, func(m *config.Module) bool {
		// A published module may serve both engines, with a .tofu file beside a .tf file of that name.
		fetched := files.Within(s.DataDir(), m.Dir)
		hidden := m.HasLoneTofuFiles || m.HasTofuFiles && !fetched
		return m.HasLanguageBlock || hidden && !s.usedWith(engine.Terraform)
	})
}

// RequiredVersions lists the constraints that the engine of that name would have to meet.
func (s Source) RequiredVersions(name string) (all []string) {
	for _, m := range s.modules(name == engine.OpenTofu) {
		if m.HasLanguageBlock && name == engine.OpenTofu {
			return append(s.openTofuVersions(), engine.Constraint(engine.LanguageBlock, name))
		}
		all = append(all, m.RequiredVersions...)
	}
	return all
}

func (s Source) openTofuVersions() (all []string) {
	for _, m := range s.modules(true) {
		all = append(all, m.OpenTofuVersions...)
	}
	return all
}
