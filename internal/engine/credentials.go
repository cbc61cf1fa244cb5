package engine

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// backendSecrets is what is secret in one type of backend. A setting counts at any
// depth, as web_identity_token does in assume_role_with_web_identity.
type backendSecrets struct{ settings, variables string }

// secretsByBackend has every backend of both engines that takes a credential.
var secretsByBackend = map[string]backendSecrets{
	"azurerm": {
		"access_key client_certificate client_certificate_password client_secret customer_provided_key oidc_request_token oidc_token sas_token",
		"ARM_ACCESS_KEY ARM_CLIENT_CERTIFICATE ARM_CLIENT_CERTIFICATE_PASSWORD ARM_CLIENT_SECRET ARM_CUSTOMER_PROVIDED_KEY ARM_OIDC_REQUEST_TOKEN " +
			"ARM_OIDC_TOKEN ARM_SAS_TOKEN ACTIONS_ID_TOKEN_REQUEST_TOKEN SYSTEM_ACCESSTOKEN",
	},
	"cloud":      {settings: "token"},
	"consul":     {"access_token http_auth", "CONSUL_HTTP_TOKEN CONSUL_HTTP_AUTH"},
	"cos":        {"secret_id secret_key security_token external_id", "TENCENTCLOUD_SECRET_ID TENCENTCLOUD_SECRET_KEY TENCENTCLOUD_SECURITY_TOKEN"},
	"gcs":        {"access_token credentials encryption_key", "GOOGLE_BACKEND_CREDENTIALS GOOGLE_CREDENTIALS GOOGLE_ENCRYPTION_KEY GOOGLE_OAUTH_ACCESS_TOKEN"},
	"http":       {"password client_private_key_pem headers", "TF_HTTP_PASSWORD TF_HTTP_CLIENT_PRIVATE_KEY_PEM"},
	"kubernetes": {"password token client_key env", "KUBE_PASSWORD KUBE_TOKEN KUBE_CLIENT_KEY_DATA"},
	"oci":        {"private_key private_key_password sse_customer_key", "OCI_private_key OCI_private_key_password"},
	"oss": {
		"access_key secret_key security_token",
		"ALICLOUD_ACCESS_KEY_SECRET ALICLOUD_SECRET_KEY ALICLOUD_SECURITY_TOKEN ALIBABA_CLOUD_ACCESS_KEY_SECRET ALIBABA_CLOUD_SECURITY_TOKEN",
	},
	"pg":     {"conn_str", "PG_CONN_STR PGPASSWORD"},
	"remote": {settings: "token"},
	"s3": {
		"access_key secret_key token sse_customer_key web_identity_token external_id",
		"AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_SSE_CUSTOMER_KEY AWS_WEB_IDENTITY_TOKEN",
	},
}

var (
	// secretName fits the setting of a backend that is newer than the table, and a header, a variable or a parameter.
	secretName = regexp.MustCompile(`(?i)(password|passwd|secret|token|credentials?|signature|[_-]?api[_-]?key|(access|secret|private)[_-]key|^sig)$`)
	// plainHeader fits the entries of headers and env that describe a request, and do not vouch for it.
	plainHeader   = regexp.MustCompile(`(?i)^(accept.*|content-.*|user-agent|.*(profile|region))$`)
	passwordInDSN = regexp.MustCompile(`\bpassword\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(\S+))`)
)

// IsCredential reports whether a backend's setting of that name holds a credential.
func IsCredential(name string) bool {
	for _, secrets := range secretsByBackend {
		if slices.Contains(strings.Fields(secrets.settings), name) {
			return true
		}
	}
	return secretName.MatchString(name)
}

// companions are no secrets, or need not be, and are replaced together with a credential.
var companions = strings.Fields("username client_id client_certificate_pem lock_address unlock_address assume_role_with_web_identity " +
	"client_certificate_path fingerprint exec")

// IsAccessSetting reports whether a backend's setting says who reaches the state, and not where or how it is kept.
func IsAccessSetting(name string) bool {
	return IsCredential(name) || slices.Contains(companions, name)
}

// Credentials returns the secret text in a backend's settings, which are a JSON object.
func Credentials(settings []byte) (secrets []string) {
	var walk func(name string, node any, secret bool)
	walk = func(name string, node any, secret bool) {
		secret = IsCredential(name) || secret && !plainHeader.MatchString(name)
		switch node := node.(type) {
		case map[string]any:
			for key, member := range node {
				walk(key, member, secret)
			}
		case []any:
			// In a command's arguments, a flag names what follows it.
			flag := name
			for _, item := range node {
				walk(flag, item, secret)
				text, _ := item.(string)
				flag = name
				if key, value, joined := strings.Cut(text, "="); joined {
					walk(key, value, false)
				} else if strings.HasPrefix(text, "-") {
					flag = text
				}
			}
		case string:
			secrets = append(secrets, secretsInURL(node)...)
			if secret {
				secrets = append(secrets, credentialParts(node)...)
			}
		}
	}
	tree, _ := jsontree.Parse(settings)
	walk("", tree, false)
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// CredentialsInEnv returns those that a backend of the type takes from the environment.
func CredentialsInEnv(backend string, env environ.Env) (secrets []string) {
	for _, name := range strings.Fields(secretsByBackend[backend].variables) {
		secrets = append(secrets, credentialParts(env.Get(name))...)
		secrets = append(secrets, secretsInURL(env.Get(name))...)
	}
	return secrets
}

// secretVariable fits the name of a variable that holds a credential: a cloud's, a registry's or a CI job's.
var secretVariable = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|secret|token|credentials|api_?key|(access|secret|private|encryption|license|customer|account|app|client)_key(_data|_pem)?|keyfile_json|_pat|_pwd)$|^TF_TOKEN_`)

// SecretsInEnv returns the credentials in an environment, which a provider or a provisioner may print.
func SecretsInEnv(env environ.Env) (secrets []string) {
	const shortest = 8 // anything shorter is a switch or a stand-in, and is found in other text by chance
	for name, value := range env.Map() {
		if strings.HasPrefix(name, EnvVariablePrefix) { // its declaration says whether it is one
			continue
		}
		if strings.Contains(value, "://") {
			secrets = append(secrets, secretsInURL(value)...)
		}
		if secretVariable.MatchString(name) && !files.Exists(value) {
			secrets = append(secrets, credentialParts(value)...)
			secrets = append(secrets, Credentials([]byte(value))...) // such as a service account's JSON
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortest })
}

// sourceUser finds the user and the password in a module's address.
var sourceUser = regexp.MustCompile(`://([^/@:\s]*)(?::([^/\s]*))?@`)

// SecretsInSource returns the credentials in a module's source address.
func SecretsInSource(source string) (secrets []string) {
	const shortestToken = 16
	if user := sourceUser.FindStringSubmatch(source); user != nil {
		decoded, _ := url.PathUnescape(user[2])
		secrets = append(secrets, user[2], decoded)
		if len(user[1]) >= shortestToken { // a forge takes a token for the user
			secrets = append(secrets, user[1])
		}
	}
	_, query, _ := strings.Cut(source, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); secretName.MatchString(name) || name == "sshkey" {
			decoded, _ := url.QueryUnescape(value)
			secrets = append(secrets, value, decoded)
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// credentialParts returns a credential, and the part of it that an error may quote alone.
func credentialParts(text string) []string {
	parts := []string{text}
	if dsn := passwordInDSN.FindStringSubmatch(text); dsn != nil {
		return append(parts, dsn[1]+dsn[2])
	}
	if words := strings.Fields(text); len(words) == 2 { // as in "Bearer TOKEN"
		return append(parts, words[1])
	}
	if _, password, found := strings.Cut(text, ":"); found && !strings.ContainsAny(text, "/{") {
		return append(parts, password)
	}
	return parts
}

func secretsInURL(text string) (secrets []string) {
	address, err := url.Parse(text)
	if err != nil {
		return nil
	}
	password, _ := address.User.Password()
	for name, values := range address.Query() {
		if secretName.MatchString(name) {
			secrets = append(secrets, values...)
		}
	}
	return append(secrets, password)
}

// WithoutCredentials returns the other settings, as a JSON tree. Journals and working folders store digests of it.
func WithoutCredentials(settings []byte) any {
	var strip func(node any) any
	strip = func(node any) any {
		switch node := node.(type) {
		case map[string]any:
			for name, member := range node {
				node[name] = strip(member)
				if IsCredential(name) && name != "conn_str" { // which also names the database
					delete(node, name)
				}
			}
			jsontree.Prune(node)
		case string:
			node = passwordInDSN.ReplaceAllString(node, "")
			for _, secret := range secretsInURL(node) {
				node = strings.ReplaceAll(node, secret, "")
			}
			return node
		}
		return node
	}
	return strip(jsontree.Tree(settings))
}

// Withhold returns a backend's settings that hold a credential, each without it, and the credentials themselves.
// Unlike [WithoutCredentials] it leaves settings that the backend still accepts.
func Withhold(settings []byte) (changed map[string]any, credentials []string) {
	var strip func(name string, node any) any
	strip = func(name string, node any) any {
		text, isText := node.(string)
		switch object, isObject := node.(map[string]any); {
		case IsCredential(name) && name != "conn_str" && name != "external_id": // which name a database and a role
			credentials = append(credentials, Credentials(jsontree.Marshal(map[string]any{name: node}))...)
			return nil
		case isObject:
			for member, value := range object {
				object[member] = strip(member, value)
			}
		case isText:
			credentials = append(credentials, secretsInURL(text)...)
			if dsn := passwordInDSN.FindStringSubmatch(text); dsn != nil && !strings.Contains(text, "://") {
				credentials = append(credentials, dsn[1]+dsn[2])
				return passwordInDSN.ReplaceAllString(text, "")
			}
			return WithoutSecretsInURL(text)
		}
		return node
	}
	changed = map[string]any{}
	given, _ := jsontree.Tree(settings).(map[string]any)
	for name, value := range given {
		before := string(jsontree.Marshal(value))
		if after := strip(name, value); string(jsontree.Marshal(after)) != before {
			changed[name] = after
		}
	}
	return changed, slices.DeleteFunc(credentials, func(text string) bool { return text == "" })
}

// WithoutSecretsInURL returns the text with no password, and no parameter that holds a credential.
func WithoutSecretsInURL(text string) string {
	address, err := url.Parse(text)
	if err != nil || strings.Join(secretsInURL(text), "") == "" {
		return text
	}
	if address.User != nil {
		address.User = url.User(address.User.Username())
	}
	query := address.Query()
	maps.DeleteFunc(query, func(name string, _ []string) bool { return secretName.MatchString(name) })
	address.RawQuery = query.Encode()
	return address.String()
}

// EncryptionKeyVariable reports whether a backend's setting is the key that it encrypts a state with, and names the variable that can stand for it.
func EncryptionKeyVariable(setting string) (variable string, isKey bool) {
	variable, isKey = map[string]string{
		"customer_provided_key": "ARM_CUSTOMER_PROVIDED_KEY", "encryption_key": "GOOGLE_ENCRYPTION_KEY", "sse_customer_key": "AWS_SSE_CUSTOMER_KEY",
	}[setting]
	return variable, isKey
}
