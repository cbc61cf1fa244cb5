package pins

import (
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// versionFile is a kind of file, and its reader, which gives the text of each engine's version.
type versionFile struct {
	name string
	read func(content string) (map[string]string, error)
}

// versionFiles is in order of precedence within one folder.
var versionFiles = []versionFile{
	{".terraform-version", bare(engine.Terraform)},
	{".opentofu-version", bare(engine.OpenTofu)},
	{".tfswitchrc", bare(engine.Terraform)},
	{"mise.local.toml", mise},
	{".mise.local.toml", mise},
	{"mise.toml", mise},
	{".mise.toml", mise},
	{"mise/config.toml", mise},
	{".mise/config.toml", mise},
	{".config/mise.toml", mise},
	{".config/mise/config.toml", mise},
	{".tool-versions", asdf},
}

// FileNames lists the files that can pin a version, from the folder that they speak for.
func FileNames() (names []string) {
	for _, file := range versionFiles {
		names = append(names, file.name)
	}
	return names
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

// bare reads a file that holds one engine's version alone.
func bare(name string) func(string) (map[string]string, error) {
	return func(content string) (map[string]string, error) {
		lines := statements(content)
		if lines == nil {
			return nil, nil
		}
		return map[string]string{name: lines[0]}, nil
	}
}

// asdf reads lines of a tool and its versions, of which the first is the one in use.
func asdf(content string) (map[string]string, error) {
	found := map[string]string{}
	for _, line := range statements(content) {
		if words := strings.Fields(line); len(words) > 1 && engines[words[0]] != "" {
			found[engines[words[0]]] = words[1]
		}
	}
	return found, nil
}

func mise(content string) (map[string]string, error) {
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
