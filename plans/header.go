package plans

import (
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
)

// Mode is the goal that a plan was made for.
type Mode string

// The modes.
const (
	Normal      Mode = "normal"
	Destroy     Mode = "destroy"
	RefreshOnly Mode = "refresh-only"
)

// Header says what made a saved plan, and where it applies. It is read from the
// file with no engine. The fields are empty for a plan that only the engine can
// read: an encrypted one, one kept on a remote service, or one of a newer format.
type Header struct {
	EngineVersion string `json:"engine_version,omitempty"`
	// Backend is the backend's type, such as "s3".
	Backend   string `json:"backend,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Mode      Mode   `json:"mode,omitempty"`
	// Errored marks a plan that failed part of the way, and cannot be applied.
	Errored   bool `json:"errored,omitempty"`
	Encrypted bool `json:"encrypted,omitempty"`
	// EphemeralVariables must be given again when the plan is applied.
	EphemeralVariables []string `json:"ephemeral_variables,omitempty"`
	// BundleDigest is set if the file is a bundle. It is "sha256:" and the file's hash.
	BundleDigest string `json:"bundle_digest,omitempty"`
}

// ReadHeader reads the header of the plan file at path.
func ReadHeader(path string) (Header, error) {
	file, err := planfile.Read(path)
	if err != nil {
		return Header{}, err
	}
	return Header(planfile.HeaderOf[Mode](file)), nil
}
