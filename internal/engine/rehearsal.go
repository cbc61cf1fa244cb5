package engine

import (
	"regexp"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
)

// What moves and upgrade need to know of the engines, to rehearse in a copy of the user's folder.
const (
	// EnvEncryption holds OpenTofu's encryption settings.
	EnvEncryption = "TF_ENCRYPTION"
	// PluginsDir, in a root module, is searched for providers.
	PluginsDir = "terraform.d"
	// LocalBackendSettings, in an override file's terraform block, replace any backend.
	LocalBackendSettings = "  backend \"local\" {}\n"
)

// IsAboutAllMoves reports whether d refuses the moved blocks together, as for a cycle among them.
func IsAboutAllMoves(d diags.Diagnostic) bool { return strings.Contains(d.Summary, "move statements") }

// IsStateFlagAdvice reports whether d is the warning that -state is deprecated.
func IsStateFlagAdvice(d diags.Diagnostic) bool { return strings.HasSuffix(d.Summary, " -state") }

// IsLegacyProviderAddress reports whether d refuses a state whose providers are named as before Terraform 0.13.
func IsLegacyProviderAddress(d diags.Diagnostic) bool {
	return d.Summary == "Invalid legacy provider address"
}

// StateMoveArgs gives the arguments that move an object within the state, or within the file at statePath.
func StateMoveArgs(statePath, from, to string) []string {
	if statePath != "" {
		return []string{"state", "mv", "-state=" + statePath, from, to}
	}
	return []string{"state", "mv", from, to}
}

var lacksProviderBlock = regexp.MustCompile(`To work with (.+?)(?: \((?:orphan|destroy|deposed)[^)]*\))* its original provider configuration`)

// WithoutProviderBlock lists the objects that a plan has failed on because their provider's block is gone.
func WithoutProviderBlock(planErr error) (addresses []string) {
	var problems diags.Diagnostics
	problems.AddError(planErr)
	for _, d := range problems {
		if found := lacksProviderBlock.FindStringSubmatch(d.Detail); found != nil {
			addresses = append(addresses, found[1])
		}
	}
	return addresses
}

// SourceOfProviderConfig gives the provider's address in a state's text such as `module.a.provider["SOURCE"].alias`.
func SourceOfProviderConfig(text string) string {
	_, rest, _ := strings.Cut(text, `provider["`)
	source, _, _ := strings.Cut(rest, `"`)
	return source
}
