package all

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/inputs"
	"github.com/tfrun-sdk/tfrun/internal/report/redact"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// request is what a root is run with, besides other roots' outputs. It holds keyed
// hashes, by the words for each part, such as `variable "size"`. Its JSON form is stored.
type request struct {
	Salt  string            `json:"salt"`
	Parts map[string][]byte `json:"parts"`
}

func describeRequest(u *unit, salt string) request {
	r := request{Salt: salt, Parts: map[string][]byte{}}
	add := func(part string, value any) {
		mac := hmac.New(sha256.New, []byte(salt))
		mac.Write(jsontree.Marshal(value))
		r.Parts[part] = mac.Sum(nil)
	}
	workspace := u.host.Workspace
	if workspace == "" {
		workspace = project.Folder{Dir: u.Dir, Env: u.host.Env}.WorkspaceNow()
	}
	add("the workspace", workspace)
	variables, _ := inputs.ReadVariables(u.readings[0], u.host.Env, u.vars, &redact.Set{}) // the run reports mistakes
	for name, value := range variables.Effective() {
		add(fmt.Sprintf("variable %q", name), value)
	}
	return r
}

// differences names the parts in which the root's request is now another, or gives "".
func (r request) differences(u *unit) string {
	var parts []string
	now := describeRequest(u, r.Salt)
	for _, part := range sortedKeys(now.Parts) {
		if before, known := r.Parts[part]; known && !hmac.Equal(before, now.Parts[part]) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ", ")
}
