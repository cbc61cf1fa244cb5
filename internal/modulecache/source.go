package modulecache

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/go-version"
	tfaddr "github.com/hashicorp/terraform-registry-address"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/registry"
)

// errUnusual is the cause when a module is left to the engine, and nothing has gone wrong.
var errUnusual = errors.New("the source is for the engine to fetch")

// remote is a source that names a package, and perhaps a folder in it.
type remote struct {
	// address is the package's, as the engine spells it.
	address, subdir string
	// url is what git or a server is asked for. The others are set for git.
	url, ref, depth string
	isGit           bool
}

var (
	onGitHub    = regexp.MustCompile(`^(github\.com/[\w.-]+/[\w.-]+?)(?:\.git)?(\?[^/]*)?$`)
	inSCPForm   = regexp.MustCompile(`^(?:git::)?git@([\w.-]+):([\w~][\w.~/-]*)(?:\?(.*))?$`)
	archiveType = regexp.MustCompile(`\.(zip|tgz|tbz2|txz|tar\.(gz|bz2|xz))$`)
	// plainSubdir has no pattern, template or escape.
	plainSubdir = regexp.MustCompile(`^[^*?\[\\$%]*$`)
)

// parseRemote knows git over HTTP and SSH, and archives over HTTP.
func parseRemote(source string) (r remote, err error) {
	r.address, r.subdir = splitSubdir(source)
	if parts := onGitHub.FindStringSubmatch(r.address); parts != nil {
		r.address = "git::https://" + parts[1] + ".git" + parts[2]
	} else if parts := inSCPForm.FindStringSubmatch(r.address); parts != nil {
		query, _ := url.ParseQuery(parts[3]) // if it is wrong, the engine says so whatever is installed
		r.address = strings.TrimSuffix("git::ssh://git@"+parts[1]+"/"+parts[2]+"?"+query.Encode(), "?")
	}
	text, isGit := strings.CutPrefix(r.address, "git::")
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Fragment != "" || strings.Contains(source, "${") || !isPlain(r.subdir) {
		return r, errUnusual
	}
	overHTTP := address.Scheme == "http" || address.Scheme == "https"
	query := address.Query()
	var usual bool
	if isGit {
		r.isGit, r.ref, r.depth = true, query.Get("ref"), query.Get("depth")
		query.Del("ref")
		query.Del("depth")
		usual = len(query) == 0 && (overHTTP || address.Scheme == "ssh")
		address.RawQuery = ""
	} else if query.Has("archive") {
		usual = overHTTP && archiveType.MatchString("."+query.Get("archive"))
		query.Del("archive")
		address.RawQuery = query.Encode()
	} else {
		usual = overHTTP && archiveType.MatchString(address.Path)
	}
	r.url = address.String()
	if !usual || query.Has("checksum") || query.Has("filename") {
		return r, errUnusual
	}
	return r, nil
}

func isPlain(subdir string) bool {
	return subdir == "" || plainSubdir.MatchString(subdir) && filepath.IsLocal(subdir)
}

// splitSubdir takes the folder out of a source. It follows a "//" that is no scheme's, and comes before any query.
func splitSubdir(source string) (address, subdir string) {
	address, _, _ = strings.Cut(source, "?")
	query := source[len(address):]
	start := 0
	if i := strings.Index(address, "://"); i >= 0 {
		start = i + len("://")
	}
	before, subdir, _ := strings.Cut(address[start:], "//")
	if subdir != "" {
		subdir = path.Clean(subdir)
	}
	return address[:start] + before + query, subdir
}

// public is the URL without its user and its query, which may hold credentials.
func (r remote) public() string {
	address, _ := url.Parse(r.url) // it was made from one
	return address.Scheme + "://" + address.Host + address.EscapedPath()
}

// inRegistry is a source that names a module of a registry, and perhaps a folder in it.
type inRegistry struct {
	registry.Module
	subdir string
}

func (m inRegistry) String() string { return engine.WithSubdir(m.Host+"/"+m.Name, m.subdir) }

func parseInRegistry(source string, openTofu bool) (m inRegistry, ok bool) {
	parsed, err := tfaddr.ParseModuleSource(source)
	if err != nil {
		return m, false
	}
	m = inRegistry{registry.Module{Host: parsed.Package.Host.ForDisplay(), Name: parsed.Package.ForRegistryProtocol()}, parsed.Subdir}
	if address, _ := splitSubdir(source); strings.Count(address, "/") == 2 {
		m.Host = engine.Registry(openTofu)
	}
	return m, isPlain(m.subdir)
}

// chooseRelease returns the highest version that the constraint allows, unless the engine might choose or say otherwise.
func chooseRelease(releases []registry.Release, constraint string) (string, error) {
	allowed, err := version.NewConstraint(cmp.Or(constraint, ">= 0"))
	if err != nil || strings.ContainsAny(constraint, "-+") {
		return "", errUnusual
	}
	var best *version.Version
	var usual bool
	for _, release := range releases {
		v, err := version.NewVersion(release.Version)
		switch {
		case err != nil:
			return "", errUnusual
		case v.Prerelease() != "" || !allowed.Check(v):
		case best == nil || v.GreaterThan(best):
			best = v
			usual = release.Deprecation == nil && v.Metadata() == "" && v.String() == release.Version
		case v.Equal(best):
			usual = false
		}
	}
	if !usual {
		return "", errUnusual
	}
	return best.String(), nil
}
