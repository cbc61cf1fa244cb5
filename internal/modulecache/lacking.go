package modulecache

import (
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// lacking is what init has yet to do for the modules that can be read so far.
type lacking struct {
	project *project.Snapshot
	engine  *engine.Engine
	// calls holds those to fetch, by key.
	calls map[string]*config.Call
	// manifest has the local modules too, and none of those that init would replace. Forgot says that there were such.
	manifest config.Manifest
	forgot   bool
}

func newLacking(snapshot *project.Snapshot, e *engine.Engine) *lacking {
	l := &lacking{project: snapshot, engine: e, calls: map[string]*config.Call{}, manifest: config.Manifest{"": {Dir: "."}}}
	if snapshot.RootMistakes.HasErrors() || snapshot.TooLarge != nil {
		return l
	}
	maps.Copy(l.manifest, snapshot.Source().Manifest())
	l.walk(snapshot.Root, "", ".")
	if snapshot.Tests != nil {
		l.walk(snapshot.Tests, "", ".")
	}
	return l
}

// walk goes over the calls of the module in dir, whose keys begin with the prefix.
func (l *lacking) walk(m *config.Module, prefix, dir string) {
	for name, call := range m.Calls {
		key := prefix + name
		child := l.project.ByCall[key]
		source, usual := spelling(call, l.engine)
		record, recorded := l.manifest[key]
		switch {
		case !validKey.MatchString(key):
			continue
		case recorded && child != nil && (record.Source == source || !usual):
		case !usual:
			continue
		case !call.Local():
			l.forget(key)
			l.calls[key] = call
			continue
		default:
			record = config.Installed{Key: key, Source: source, Dir: path.Join(dir, source)}
			if child == nil || l.hasLink(record.Dir) {
				continue
			}
			l.forget(key)
			l.manifest[key] = record
		}
		l.walk(child, key+".", record.Dir)
	}
}

// validKey fits a key that is safe as a folder's name. The engine has yet to check the names in it.
var validKey = regexp.MustCompile(`^[\pL_][\pL\pN_.-]*$`)

// hasLink reports whether the engine, which resolves links, would record the folder under another name.
func (l *lacking) hasLink(dir string) bool {
	root := files.Physical(l.project.Dir)
	return files.Physical(files.Resolve(root, dir)) != filepath.Clean(files.Resolve(root, dir))
}

// forget drops a module and all that it calls, as init does when it replaces one.
func (l *lacking) forget(key string) {
	before := len(l.manifest)
	maps.DeleteFunc(l.manifest, func(other string, _ config.Installed) bool { return other == key || strings.HasPrefix(other, key+".") })
	l.forgot = l.forgot || len(l.manifest) < before
}

// spelling gives a call's source as init records it. Init replaces a module whose record has any other.
func spelling(call *config.Call, e *engine.Engine) (source string, usual bool) {
	if call.Local() {
		source = path.Clean(call.Path())
		if !strings.HasPrefix(source, "../") {
			source = "./" + source
		}
		return source, true
	}
	if module, ok := parseInRegistry(call.Source, e.IsOpenTofu()); ok {
		return module.String(), true
	}
	r, err := parseRemote(call.Source)
	source = engine.WithSubdir(r.address, r.subdir)
	if r.subdir != "" && !e.Has(engine.SubdirBeforeQuery) {
		source = r.address + "//" + r.subdir
	}
	return source, err == nil && call.Version == ""
}
