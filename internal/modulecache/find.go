package modulecache

import (
	"context"
	"path"
	"strings"
	"sync"

	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/registry"
)

// once puts a question to its source only the first time that an init has it.
func once[T any](p *placer, question string, ask func() (T, error)) (T, error) {
	answer, _ := p.answers.LoadOrStore(question, sync.OnceValues(ask))
	return answer.(func() (T, error))()
}

// found is what a call means now. Only a module of a registry has a version.
type found struct {
	content
	version string
}

func (p *placer) find(ctx context.Context, call *config.Call) (f found, err error) {
	var r remote
	var name string
	if module, ok := parseInRegistry(call.Source, p.Project.OpenTofu); ok {
		r, f.version, err = p.findInRegistry(ctx, module.Module, call.Version)
		r.subdir = path.Join(r.subdir, module.subdir)
		name = module.Host + "/" + module.Name + " " + f.version
	} else {
		r, err = parseRemote(call.Source)
	}
	if err == nil {
		f.content, err = p.ask(ctx, r, name)
	}
	return f, err
}

// findInRegistry needs three answers, each of which leads to the next question. So it
// asks ahead the questions that it had last time, which saves the wait if they are the same.
func (p *placer) findInRegistry(ctx context.Context, module registry.Module, constraint string) (r remote, version string, err error) {
	name := module.Host + "/" + module.Name + " "
	location := func(version string) (string, error) {
		return once(p, "location "+name+version, func() (string, error) { return p.sources.Location(ctx, module, version, p.Project.OpenTofu) })
	}
	last := string(p.Recall(name + constraint))
	lastVersion, lastRepository, _ := strings.Cut(last, " ")
	if lastVersion != "" {
		go location(lastVersion) //nolint:errcheck // whoever needs the answer gets the error
	}
	if lastRepository != "" {
		go p.references(ctx, lastRepository) //nolint:errcheck // likewise
	}
	releases, err := once(p, "releases "+name, func() ([]registry.Release, error) { return p.sources.Releases(ctx, module) })
	if err == nil {
		version, err = chooseRelease(releases, constraint)
	}
	var source string
	if err == nil {
		source, err = location(version)
	}
	if err == nil {
		r, err = parseRemote(source)
	}
	now := version
	if r.isGit && !userInURL.MatchString(r.url) {
		now += " " + r.url
	}
	if err == nil && now != last {
		p.Remember(name+constraint, []byte(now))
	}
	return r, version, err
}
