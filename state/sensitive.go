package state

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"github.com/hashicorp/go-version"

	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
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
	if !secretMember.MatchString(inst.Attributes.raw) && secretsByType[inst.Address.Type] == nil {
		return paths
	}
	var visit func(path Path, node any)
	visit = func(path Path, node any) {
		name, _ := path[len(path)-1].AsString()
		ofType := len(path) == 1 && slices.Contains(secretsByType[inst.Address.Type], name)
		// A flag or a number with such a name is a setting, and a block has names of its own.
		switch text, isText := node.(string); {
		case jsontree.IsEmpty(node) || isText && text == "":
		case ofType || isText && secretName.MatchString(name) && !publicName.MatchString(name):
			paths = append(paths, slices.Clone(path))
		case name != "tags" && name != "tags_all" && name != "labels":
			walk(node, []selector{{anything: true}}, path, visit)
		}
	}
	walk(inst.Attributes.tree(), []selector{{anything: true}}, nil, visit)
	return paths
}

// secretWords fits the endings of the names that providers give to sensitive attributes.
const secretWords = `password|passwd|passphrase|secret|token|credentials?|connection_string|kube_?config(_raw)?|kube_admin_config_raw|password_v4|bcrypt_hash|plaintext|` +
	`secret_(string|binary|data|value)|private_key\w*|sensitive_content|_pem_pkcs8|(access|secret|api|auth|shared|preshared|master|primary|secondary|license|encryption|client|instrumentation|readonly|account|storage)_?key`

var (
	secretName   = regexp.MustCompile(`(?i)(` + secretWords + `)$`)
	secretMember = regexp.MustCompile(`(?i)(` + secretWords + `)"`)
	// publicName fits those of them that only tell of a secret.
	publicName = regexp.MustCompile(`_(id|arn|name|type|algorithm|path|version)$|^(creation|client|idempotency)_token$|^cpu_credits$`)
)

// secretsByType lists the sensitive attributes whose names do not show it.
var secretsByType = map[string][]string{
	"random_password":                    {"result"},
	"random_bytes":                       {"base64", "hex"},
	"local_sensitive_file":               {"content", "content_base64"},
	"aws_ssm_parameter":                  {"value"},
	"aws_api_gateway_api_key":            {"value"},
	"aws_eks_cluster_auth":               {"token"},
	"azurerm_key_vault_secret":           {"value"},
	"azurerm_kubernetes_cluster":         {"kube_config", "kube_admin_config"},
	"azuread_application_password":       {"value"},
	"azuread_service_principal_password": {"value"},
	"github_actions_secret":              {"plaintext_value", "encrypted_value"},
	"kubernetes_secret":                  {"data", "binary_data"},
	"kubernetes_secret_v1":               {"data", "binary_data"},
	"vault_generic_secret":               {"data", "data_json"},
	"vault_kv_secret_v2":                 {"data", "data_json"},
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
