package engine

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
)

// UnknownSetting stands for the value of a backend setting that only the engine can work out.
const UnknownSetting = "\x00"

// StateSettings is what decides where a backend keeps one workspace's state.
type StateSettings struct {
	// Values holds the backend's settings as text. Those of a nested block are named as "workspaces.name".
	Values    map[string]string
	Workspace string
	// Dir and Env are the engine's.
	Dir string
	Env environ.Env
}

// locator reads settings, and notes which were asked for and whether any was not known.
type locator struct {
	StateSettings
	asked   []string
	unknown bool
}

// optional gives a setting, or else the first of the variables that is set.
func (l *locator) optional(name string, variables ...string) string {
	l.asked = append(l.asked, name)
	block, _, _ := strings.Cut(name, ".")
	value := cmp.Or(l.Values[name], l.Values[block])
	for _, variable := range variables {
		value = cmp.Or(value, l.Env.Get(variable))
	}
	l.unknown = l.unknown || strings.Contains(value, UnknownSetting)
	return value
}

func (l *locator) required(name string, variables ...string) string {
	value := l.optional(name, variables...)
	l.unknown = l.unknown || value == ""
	return cmp.Or(value, UnknownSetting)
}

// pick gives the first for the default workspace, and the second for any other.
func (l *locator) pick(ofDefault, ofOther string) string {
	if l.Workspace == DefaultWorkspace {
		return ofDefault
	}
	return ofOther
}

// LocateState says where a state is, in one spelling and without credentials: the server, if the
// settings choose one, and the place on it. Known is false if they do not tell, or the backend is not known.
func LocateState(backend string, s StateSettings) (server, place string, known bool) {
	l := &locator{StateSettings: s, unknown: s.Workspace == UnknownSetting}
	server, place = l.locate(backend)
	if l.unknown || place == "" || strings.Contains(server+place, UnknownSetting) {
		return "", "", false
	}
	return server, place, true
}

// SketchState gives the places that a state may have, each with [UnknownSetting] for the parts that the settings do not tell.
func SketchState(backend string, s StateSettings) (places []string) {
	if strings.Contains(s.Workspace, UnknownSetting) {
		inDefault := s
		inDefault.Workspace = DefaultWorkspace
		places = SketchState(backend, inDefault)
	}
	l := &locator{StateSettings: s}
	_, place := l.locate(backend)
	switch last := strings.LastIndex(place, UnknownSetting); {
	case place == "" || l.unknown && backend == "pg":
		place = UnknownSetting
	case backend == LocalBackend && last >= 0: // that part may lead to any folder
		place = place[last:]
	}
	return append(places, place)
}

// HasWorkspaces reports whether a backend keeps other workspaces beside a default one.
func HasWorkspaces(backend string) bool { return backend != "http" && !RunsRemotely(backend) }

// IsPlaceSetting reports whether [LocateState] goes by the setting, or by one in the block of that name.
func IsPlaceSetting(backend, name string) bool {
	l := &locator{}
	l.locate(backend)
	return slices.ContainsFunc(l.asked, func(asked string) bool { return asked == name || strings.HasPrefix(asked, name+".") })
}

func (l *locator) locate(backend string) (server, place string) {
	workspace := l.Workspace
	switch backend {
	case LocalBackend:
		own := cmp.Or(l.optional("path"), StateFileName)
		others := filepath.Join(cmp.Or(l.optional("workspace_dir"), WorkspacesDir), workspace, StateFileName)
		return "", files.Physical(files.Resolve(l.Dir, l.pick(own, others)))
	case "s3":
		endpoint := cmp.Or(l.optional("endpoints.s3"), l.optional("endpoint", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT", "AWS_ENDPOINT_URL"))
		key := l.required("key")
		inWorkspace := path.Join(cmp.Or(l.optional("workspace_key_prefix"), "env:"), workspace, key)
		return amazonEndpoint.ReplaceAllString(address(endpoint), ""), l.required("bucket") + "/" + l.pick(key, inWorkspace)
	case "azurerm":
		container := path.Join(strings.ToLower(l.required("storage_account_name")), l.required("container_name"))
		return "", container + "/" + l.required("key") + l.pick("", "env:"+workspace)
	case "gcs":
		endpoint := l.optional("storage_custom_endpoint", "GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT")
		return address(endpoint), path.Join(l.required("bucket"), l.optional("prefix"), workspace+".tfstate")
	case "cos":
		return "", path.Join(l.required("bucket"), l.optional("prefix"), l.pick("", workspace), cmp.Or(l.optional("key"), StateFileName))
	case "oss":
		return "", path.Join(l.required("bucket"), cmp.Or(l.optional("prefix"), "env:"), l.pick("", workspace), cmp.Or(l.optional("key"), StateFileName))
	case "oci":
		folder := path.Join(cmp.Or(l.optional("workspace_key_prefix"), "tf-state-env"), workspace)
		return "", path.Join(l.required("namespace"), l.required("bucket"), l.pick("", folder), cmp.Or(l.optional("key"), StateFileName))
	case "consul":
		server = strings.Trim(address(l.optional("address", "CONSUL_HTTP_ADDR"))+" "+l.optional("datacenter"), " ")
		return server, strings.Trim(l.required("path"), "/") + l.pick("", "-env:"+workspace)
	case "kubernetes":
		server = strings.Join(strings.Fields(address(l.optional("host"))+" "+l.optional("config_path")+" "+l.optional("config_context")), " ")
		return server, cmp.Or(l.optional("namespace", "KUBE_NAMESPACE"), "default") + "/tfstate-" + workspace + "-" + l.required("secret_suffix")
	case "http":
		return "", address(l.required("address", "TF_HTTP_ADDRESS"))
	case "pg":
		return l.locateInPostgres()
	case RemoteBackend, CloudBackend:
		host := cmp.Or(l.optional("hostname", "TF_CLOUD_HOSTNAME"), "app.terraform.io")
		name := cmp.Or(l.optional("workspaces.name"), l.optional("workspaces.prefix")+workspace)
		return "", strings.ToLower(path.Join(address(host), l.required("organization", "TF_CLOUD_ORGANIZATION"), name))
	}
	return "", ""
}

// amazonEndpoint fits the endpoints at which a bucket's name means what it does with none.
var amazonEndpoint = regexp.MustCompile(`^[\w.-]+\.amazonaws\.com$`)

// address spells a URL or a host without its scheme, its usual port and its credentials.
func address(text string) string {
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return UnknownSetting
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if host == "127.0.0.1" || host == "::1" {
		host = "localhost"
	}
	if port := u.Port(); port != "" && port != "80" && port != "443" {
		host += ":" + port
	}
	query := u.Query()
	for name := range query {
		if secretName.MatchString(name) {
			query.Del(name)
		}
	}
	return strings.TrimSuffix(strings.TrimSuffix(host+path.Clean("/"+u.Path), "/")+"?"+query.Encode(), "?")
}

var postgresKeyword = regexp.MustCompile(`(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(\S+))`)

// locateInPostgres reads a connection string in either of its forms.
func (l *locator) locateInPostgres() (server, place string) {
	connection := l.optional("conn_str", "PG_CONN_STR")
	given := url.Values{}
	if u, err := url.Parse(connection); err == nil && strings.HasPrefix(u.Scheme, "postgres") {
		given = u.Query()
		given.Add("host", u.Hostname())
		given.Add("port", u.Port())
		given.Add("dbname", strings.TrimPrefix(u.Path, "/"))
		given.Add("user", u.User.Username())
	} else {
		for _, pair := range postgresKeyword.FindAllStringSubmatch(connection, -1) {
			given.Set(pair[1], pair[2]+pair[3])
		}
	}
	host := cmp.Or(given.Get("host"), l.Env.Get("PGHOST"), "localhost")
	port := cmp.Or(given.Get("port"), l.Env.Get("PGPORT"), "5432")
	database := cmp.Or(given.Get("dbname"), l.Env.Get("PGDATABASE"), given.Get("user"), l.Env.Get("PGUSER"))
	l.unknown = l.unknown || database == ""
	schema := cmp.Or(l.optional("schema_name", "PG_SCHEMA_NAME"), "terraform_remote_state")
	table := cmp.Or(l.optional("table_name", "PG_TABLE_NAME"), "states")
	return "", path.Join(address(host)+":"+port, database, schema, table, l.Workspace)
}
