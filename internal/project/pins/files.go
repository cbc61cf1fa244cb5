package pins

import (
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// File is a kind of file that can pin a version.
type File struct {
	// Name is its path from the folder that it speaks for, with forward slashes.
	Name string
	// Only names the one engine that the file is about. It is empty if the file can name either.
	Only string
	// Twin is the file that does the same for the other engine, if there is one.
	Twin string

	format format
}

// format is the syntax of some kinds of file.
type format struct {
	// read gives the text of each engine's version. A file that names no engine has it under "".
	read func(content string) (map[string]string, error)
	// entry finds where the tool's name, which may be empty, and its version are written.
	entry *regexp.Regexp
	// template is a new file's text, with TOOL and VERSION to fill in.
	template string
}

// toolPattern matches a tool's short name, which may follow one of mise's backends and a repository's owner.
const toolPattern = `(?:\w+:(?:[\w.-]+/)?)?(?:terraform|opentofu)`

// miseEntry matches `terraform = "1.5.7"`, also as a list, as an inline table, with a dotted key, or as a table of its own.
const miseEntry = `(?m)^[ \t]*(?:\[?tools\.)?["']?(` + toolPattern + `)["']?` +
	`(?:(?:\.version)?[ \t]*=[ \t]*(?:\[\s*)?(?:\{[^}\n]*version[ \t]*=[ \t]*)?|\].*\n(?:[^\[\n].*\n|\n)*?[ \t]*version[ \t]*=[ \t]*)` +
	`["']((?:v?\d|latest|prefix:)[^"'\s]*)["']`

var (
	bare = format{readBare, regexp.MustCompile(`(?m)^\x{feff}?[ \t]*()v?([^\s#\x{feff}]+)`), "VERSION\n"}
	asdf = format{readAsdf, regexp.MustCompile(`(?m)^\x{feff}?[ \t]*(` + toolPattern + `)[ \t]+([^\s#]+)`), "TOOL VERSION\n"}
	mise = format{readMise, regexp.MustCompile(miseEntry), "[tools]\nTOOL = \"VERSION\"\n"}
)

// Files lists every kind, in order of precedence within one folder.
func Files() []File {
	return []File{
		{Name: ".terraform-version", format: bare, Only: engine.Terraform, Twin: ".opentofu-version"},
		{Name: ".opentofu-version", format: bare, Only: engine.OpenTofu, Twin: ".terraform-version"},
		{Name: ".tfswitchrc", format: bare, Only: engine.Terraform},
		{Name: "mise.local.toml", format: mise},
		{Name: ".mise.local.toml", format: mise},
		{Name: "mise.toml", format: mise},
		{Name: ".mise.toml", format: mise},
		{Name: "mise/config.toml", format: mise},
		{Name: ".mise/config.toml", format: mise},
		{Name: ".config/mise.toml", format: mise},
		{Name: ".config/mise/config.toml", format: mise},
		{Name: ".tool-versions", format: asdf},
	}
}

// engines gives the engine for each name under which asdf and mise know it.
var engines = map[string]string{"terraform": engine.Terraform, "opentofu": engine.OpenTofu}

// statements returns the lines that are not empty, without their comments.
func statements(content string) (found []string) {
	for line := range strings.Lines(content) {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line != "" {
			found = append(found, line)
		}
	}
	return found
}

// readBare reads a file that holds one engine's version alone.
func readBare(content string) (map[string]string, error) {
	lines := statements(content)
	if lines == nil {
		return nil, nil
	}
	return map[string]string{"": lines[0]}, nil
}

// readAsdf reads lines of a tool and its versions, of which the first is the one in use.
func readAsdf(content string) (map[string]string, error) {
	found := map[string]string{}
	for _, line := range statements(content) {
		if words := strings.Fields(line); len(words) > 1 && engines[words[0]] != "" {
			found[engines[words[0]]] = words[1]
		}
	}
	return found, nil
}

func readMise(content string) (map[string]string, error) {
	if !strings.Contains(content, "terraform") && !strings.Contains(content, "opentofu") {
		return nil, nil
	}
	// TOML nests with the brackets of JSON, and its parser has no limit of its own.
	if err := textfile.CheckJSON([]byte(content)); err != nil {
		return nil, err
	}
	var file struct{ Tools map[string]any }
	if _, err := toml.Decode(content, &file); err != nil {
		return nil, err
	}
	found := map[string]string{}
	for tool, value := range file.Tools {
		// A name may start with its backend, as "aqua:hashicorp/terraform" does.
		name := engines[tool[strings.LastIndexAny(tool, ":/")+1:]]
		if text := miseVersion(value); name != "" && text != "" {
			found[name] = text
		}
	}
	return found, nil
}

// miseVersion reads a version, a table that has one, or a list whose first item is either.
func miseVersion(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case map[string]any:
		return miseVersion(value["version"])
	case []any:
		if len(value) > 0 {
			return miseVersion(value[0])
		}
	}
	return ""
}
