package views

import (
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/report/digesttext"
	"github.com/tfrun-sdk/tfrun/plans"
)

// DigestText words a digest as the built-in views do, safe for a terminal. Unless it is to be
// whole, it shortens long lists and values, and says where it does.
func DigestText(digest plans.Digest, whole bool) string {
	length := digesttext.Brief
	if whole {
		length = digesttext.Whole
	}
	return strings.Join(digesttext.Lines(digest, length), "\n")
}

// PlanDigest is the line that the JSON stream has in place of a [PlanReady]. A view gets it only when such a stream is replayed.
type PlanDigest struct {
	Meta
	Digest plans.Digest
}

func (e PlanDigest) wire(m *message) {
	m.Type = "plan_digest"
	m.Message = "The plan's digest is ready"
	m.Digest = &e.Digest
}
