package state

import (
	"encoding/json"
	"maps"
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

// Conceal returns a copy of the state in which each string or number for which isSecret holds is masked too,
// wherever it stands. A map is judged by its keys as well.
func (s *State) Conceal(isSecret func(text string) bool) *State {
	concealed := *s
	concealed.Outputs = map[string]Value{}
	for name, v := range s.Outputs {
		concealed.Outputs[name] = v.conceal(isSecret)
	}
	concealed.Resources = nil
	for _, r := range s.Resources {
		copied := &Resource{Address: r.Address}
		for _, inst := range r.Instances {
			masked := *inst
			masked.Attributes = inst.Attributes.conceal(isSecret)
			copied.Instances = append(copied.Instances, &masked)
		}
		concealed.Resources = append(concealed.Resources, copied)
	}
	return &concealed
}

func (v Value) conceal(isSecret func(string) bool) Value {
	v.sensitive = slices.Clip(v.sensitive)
	isObject := v.form != plainForm // The keys at the top of an instance are its schema's.
	var visit func(path Path, node any)
	visit = func(path Path, node any) {
		secret := false
		switch node := node.(type) {
		case string:
			secret = isSecret(node)
		case json.Number:
			secret = isSecret(node.String())
		case map[string]any:
			secret = (len(path) > 0 || !isObject) && slices.ContainsFunc(slices.Collect(maps.Keys(node)), isSecret)
		}
		if secret {
			v.sensitive = append(v.sensitive, slices.Clone(path))
		} else {
			walk(node, []selector{{anything: true}}, path, visit)
		}
	}
	visit(nil, v.tree())
	return v
}
