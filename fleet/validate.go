package fleet

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/roots"
)

// These keep a rollout within Temporal's default limits on a payload (2 MB), on a
// history (51,200 events) and on open children (2,000).
const (
	maxRoots        = 2000
	maxRequestBytes = 1 << 20
	maxNameBytes    = 256
)

var (
	// The client's system may not be the workers', so both kinds of path pass.
	absolutePath = regexp.MustCompile(`^(/|\\\\|[A-Za-z]:[\\/])`)
	gitRef       = regexp.MustCompile(`^[^-+^\s:*][^\s:*]*$`)
)

// Validate reports every mistake that can be seen without the sources. A
// [Client] calls it before anything is sent, so a refused credential is never stored.
func (r Request) Validate() diags.Diagnostics {
	var problems diags.Diagnostics
	refuse := func(format string, args ...any) {
		problems.Fail(&diags.InvalidArgumentsError{}, "Invalid request", fmt.Sprintf(format, args...))
	}
	if len(r.Roots) > maxRoots {
		refuse("It has %d roots, and the limit is %d. Split it; a ReadOnly root lends its outputs across rollouts.", len(r.Roots), maxRoots)
		return problems
	}
	if text, _ := json.Marshal(r); len(text) > maxRequestBytes { // a value that is not JSON is named below
		refuse("It takes %d bytes as JSON, and the limit is %d. Move large values into variable files.", len(text), maxRequestBytes)
		return problems
	}
	o := r.Options.withDefaults()
	if !slices.Contains([]Operation{Apply, Destroy, Drift, Preview}, o.Operation) {
		refuse("The operation %q is not apply, destroy, drift or plan.", o.Operation)
	}
	if r.Concurrency < 0 || o.ApprovalTimeout < 0 || o.LockTimeout < 0 {
		refuse("The concurrency and the timeouts cannot be negative.")
	}
	if min(o.HeartbeatTimeout, o.MachineTimeout) < time.Second {
		refuse("The heartbeat timeout and the machine timeout must be at least a second.")
	}
	if !slices.ContainsFunc(r.Roots, func(root Root) bool { return !root.ReadOnly }) {
		refuse("It has no root to run.")
	}

	named, states := map[string]bool{}, map[string]string{}
	for _, root := range r.Roots {
		name := nameOf(root)
		if other, shared := states[stateKey(root)]; named[name] {
			refuse("Two roots are named %q.", name)
		} else if shared {
			refuse("The roots %q and %q have the same state.", other, name)
		}
		named[name] = true
		states[stateKey(root)] = name
	}
	for _, root := range r.Roots {
		for _, mistake := range mistakesIn(root) {
			refuse("Root %q: %s.", nameOf(root), mistake)
		}
		for _, name := range root.Dependencies() {
			if !named[name] {
				refuse("Root %q depends on %q, which is not in the request.", nameOf(root), name)
			}
		}
	}
	if !problems.HasErrors() {
		if cycle := roots.Cycle(r.Roots); cycle != nil {
			refuse("These roots depend on each other: %s.", strings.Join(cycle, " -> "))
		} else if r.Options.Operation == Destroy {
			problems.AddError(roots.CheckDestroyOrder(r.Roots))
		}
	}
	return problems
}

func mistakesIn(r Root) (found []string) {
	add := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	if len(nameOf(r)) > maxNameBytes {
		add("its name is longer than %d bytes", maxNameBytes)
	}
	switch {
	case r.Git == "" && r.Ref != "":
		add("it has a ref and no git repository")
	case r.Git == "" && !absolutePath.MatchString(r.Dir):
		add("a shared folder needs an absolute path")
	case r.Git == "":
	case !fs.ValidPath(path.Clean(r.Dir)) || strings.Contains(r.Dir, `\`):
		add("its folder must be a path inside the repository, with forward slashes")
	case !gitRef.MatchString(r.Ref):
		add("its ref must be a commit's hash, a branch or a tag")
	}
	if hasCredentials(r.Git) {
		add("its git URL is malformed or holds credentials, which would be stored in the history; give the workers a credential helper or an SSH key")
	}
	for _, entry := range r.BackendConfig {
		name, value, _ := strings.Cut(entry, "=")
		if backend.IsCredential(name, value) {
			add("the backend setting %q is a credential, which would be stored in the history; put it in a file or in the workers' environment", name)
		}
	}
	for _, name := range sortedKeys(r.Env) {
		namesFile := strings.HasSuffix(name, "_CREDENTIALS") && absolutePath.MatchString(r.Env[name])
		if !namesFile && backend.IsCredential(strings.ToLower(name), r.Env[name]) {
			add("the variable %s is a credential, which would be stored in the history; put it in the workers' environment", name)
		}
	}
	for _, name := range sortedKeys(r.Vars) {
		if !json.Valid(r.Vars[name]) {
			add("the value of %q is not JSON", name)
		}
	}
	for _, name := range sortedKeys(r.Inputs) {
		if r.Inputs[name].Output == "" {
			add("the input %q names no output", name)
		}
	}
	given := map[string]bool{}
	for _, name := range slices.Concat(sortedKeys(r.Vars), sortedKeys(r.Secrets), sortedKeys(r.Inputs)) {
		if given[name] {
			add("the variable %q is given twice", name)
		}
		given[name] = true
	}
	return found
}

// hasCredentials counts a user's name over HTTP too, since tokens are given that way.
func hasCredentials(repository string) bool {
	if !strings.Contains(repository, "://") {
		return false
	}
	address, err := url.Parse(repository)
	if err != nil {
		return true
	}
	_, hasPassword := address.User.Password()
	return hasPassword || address.User != nil && strings.HasPrefix(address.Scheme, "http")
}
