package state

import (
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

// recordsSchemaMarks reports whether an engine of this version is known to mark, in state, the attributes that a
// provider's schema calls sensitive. Older ones mark only what came from a sensitive value of the configuration.
func recordsSchemaMarks(engineVersion string) bool {
	v, err := version.NewVersion(engineVersion)
	return err == nil && v.Core().GreaterThanOrEqual(version.Must(version.NewVersion("1.11")))
}

// maskedPaths adds to the recorded marks the secrets that the file is known to leave unmarked.
func maskedPaths(inst *Instance, schemaMarksUnrecorded bool) []Path {
	paths := slices.Clip(inst.SensitivePaths)
	if inst.Address.Type == "terraform_data" {
		// The output is a copy of the input, without its marks.
		for _, path := range inst.SensitivePaths {
			if path.hasPrefix(Path{StringKey("input")}) {
				paths = append(paths, append(Path{StringKey("output")}, path[1:]...))
			}
		}
	}
	if !schemaMarksUnrecorded {
		return paths
	}
	names := []string{
		"password", "master_password", "admin_password", "secret", "client_secret", "secret_string", "secret_data",
		"secret_key", "private_key", "private_key_pem", "private_key_pem_pkcs8", "private_key_openssh", "sensitive_content",
		"primary_access_key", "secondary_access_key", "auth_token", "kube_config_raw", "ses_smtp_password_v4",
	}
	switch inst.Address.Type {
	case "random_password":
		names = append(names, "result", "bcrypt_hash")
	case "local_sensitive_file":
		names = append(names, "content", "content_base64")
	case "aws_ssm_parameter", "azurerm_key_vault_secret":
		names = append(names, "value")
	}
	var attributes map[string]any
	for _, name := range names {
		if !strings.Contains(inst.Attributes.raw, name+`":"`) {
			continue
		}
		if attributes == nil {
			attributes, _ = inst.Attributes.tree().(map[string]any)
		}
		if s, _ := attributes[name].(string); s != "" {
			paths = append(paths, Path{StringKey(name)})
		}
	}
	return paths
}
