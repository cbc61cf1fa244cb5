package fleet

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tfrun-sdk/tfrun/diags"
)

func TestValidate(t *testing.T) {
	one := func(root Root) Request { return Request{Roots: []Root{root}} }
	with := func(options Options) Request { return Request{Roots: []Root{{Dir: "/a"}}, Options: options} }
	git := func(url, ref, dir string) Request { return one(Root{Git: url, Ref: ref, Dir: dir}) }
	const repository, password = "https://example.invalid/infra.git", "hunter22"
	for i, c := range []struct {
		request Request
		want    string
	}{
		{one(Root{Dir: "/a", BackendConfig: []string{"bucket=b", "prod.tfbackend"}}), ""},
		{one(Root{Dir: `C:\infra`}), ""},
		{git(repository, "release/1.0", "."), ""},
		{git("git@example.invalid:infra.git", "main", "a/b/"), ""},
		{git("ssh://git@example.invalid/infra", "main", "a"), ""},
		{Request{}, "no root to run"},
		{one(Root{Dir: "/a", ReadOnly: true}), "no root to run"},
		{Request{Roots: make([]Root, maxRoots+1)}, "the limit is 2000"},
		{one(Root{Dir: "/a", State: strings.Repeat("x", maxRequestBytes)}), "Move large values"},
		{one(Root{Dir: "/" + strings.Repeat("x", maxNameBytes)}), "name is longer"},
		{with(Options{Operation: "Destroy"}), "not apply, destroy, drift or plan"},
		{with(Options{LockTimeout: -1}), "negative"},
		{with(Options{HeartbeatTimeout: time.Millisecond}), "at least a second"},
		{one(Root{Dir: "relative"}), "absolute path"},
		{one(Root{Dir: "/a", Ref: "main"}), "no git repository"},
		{git(repository, "", "a"), "its ref"},
		{git(repository, "-x", "a"), "its ref"},
		{git(repository, "a:b", "a"), "its ref"},
		{git(repository, "main", "a/../../b"), "inside the repository"},
		{git(repository, "main", "/a"), "inside the repository"},
		{git("https://me:"+password+"@example.invalid/infra", "main", "a"), "credentials"},
		{git("https://"+password+"@example.invalid/infra", "main", "a"), "credentials"},
		{one(Root{Dir: "/a", BackendConfig: []string{"secret_key=" + password}}), `"secret_key" is a credential`},
		{one(Root{Dir: "/a", BackendConfig: []string{"address=https://me:" + password + "@example.invalid"}}), `"address" is a credential`},
		{one(Root{Dir: "/a", Vars: map[string]json.RawMessage{"x": []byte("bare")}}), `"x" is not JSON`},
		{one(Root{Dir: "/a", Vars: map[string]json.RawMessage{"x": []byte("1")}, Secrets: map[string]string{"x": "y"}}), "given twice"},
		{one(Root{Dir: "/a", DependsOn: []string{"b"}}), "not in the request"},
		{one(Root{Dir: "/a", DependsOn: []string{"/a"}}), "/a -> /a"},
		{Request{Roots: []Root{{Dir: "/a"}, {Dir: "/b", Inputs: map[string]Input{"x": {Root: "/a"}}}}}, "names no output"},
		{Request{Roots: []Root{{Name: "a", Dir: "/a"}, {Name: "a", Dir: "/b"}}}, "Two roots are named"},
		{Request{Roots: []Root{{Dir: "/a"}, {Dir: "/a/", Workspace: "default"}}}, "same state"},
		{Request{Roots: []Root{{Dir: "/a", State: "s"}, {Dir: "/b", State: "s"}}}, "same state"},
		{Request{Roots: []Root{{Dir: "/a"}, {Name: "prod", Dir: "/a", Workspace: "prod"}}}, ""},
		{Request{Roots: []Root{{Dir: "/a", DependsOn: []string{"/b"}}, {Dir: "/b", DependsOn: []string{"/c"}}, {Dir: "/c", DependsOn: []string{"/b"}}}}, ": /b -> /c -> /b."},
	} {
		err := c.request.Validate().Err()
		text := fmt.Sprint(err)
		if (err == nil) != (c.want == "") || !strings.Contains(text, c.want) || strings.Contains(text, password) ||
			err != nil && diags.KindOf(err) != diags.KindInvalidArguments {
			t.Errorf("case %d: got %v, want %q", i, err, c.want)
		}
	}
}

// Open workflows are found by this id, so it cannot change.
func TestWorkflowIDIsStable(t *testing.T) {
	for _, root := range []Root{
		{Git: "https://example.invalid/infra.git", Ref: "main", Dir: "a/b", BackendConfig: []string{"x=1", "y=2"}},
		{Git: "https://example.invalid/infra", Ref: "v2", Dir: "./a/b/", BackendConfig: []string{"x=1", "y=2"}, Name: "other", Workspace: "default"},
	} {
		if got := WorkflowID(root); got != "tfrun-root-f48d768a7b985ed80bc0" {
			t.Errorf("%+v has the id %s", root, got)
		}
	}
}
