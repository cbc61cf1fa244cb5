package upgrade

import (
	"bytes"
	"path"
	"regexp"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// versionFile is a kind of file in which a version manager finds the engine to run.
type versionFile struct {
	name string
	// pin finds the tool's name, which may be empty, and the version.
	pin *regexp.Regexp
	// template is a new file's text, with TOOL and VERSION to fill in.
	template string
	// only names the one engine that the file is about, and twin the other's file.
	only, twin string
}

// toolPattern matches a tool's short name, or its repository after one of mise's backends.
const toolPattern = `terraform|opentofu|(?:aqua|ubi|github):(?:hashicorp/terraform|opentofu/opentofu)`

var (
	barePin = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*()v?([^\s#\x{feff}]+)`)
	asdfPin = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*(` + toolPattern + `)[ \t]+([^\s#]+)`)
	misePin = regexp.MustCompile(`(?m)^[ \t]*["']?(` + toolPattern + `)["']?[ \t]*=[ \t]*(?:\[\s*|\{[^}\n]*version[ \t]*=[ \t]*)?["']((?:v?\d|latest|prefix:)[^"'\s]*)["']`)

	versionFiles = []versionFile{
		{name: ".terraform-version", pin: barePin, template: "VERSION\n", only: engine.Terraform, twin: ".opentofu-version"},
		{name: ".opentofu-version", pin: barePin, template: "VERSION\n", only: engine.OpenTofu, twin: ".terraform-version"},
		{name: ".tfswitchrc", pin: barePin, template: "VERSION\n", only: engine.Terraform},
		{name: ".tool-versions", pin: asdfPin, template: "TOOL VERSION\n"},
		{name: "mise.toml", pin: misePin, template: "[tools]\nTOOL = \"VERSION\"\n"},
		{name: ".mise.toml", pin: misePin, template: "[tools]\nTOOL = \"VERSION\"\n"},
	}
)

func toolName(engineName string) string {
	if engineName == engine.OpenTofu {
		return "opentofu"
	}
	return engineName
}

func (f versionFile) create(engineName, to string) []byte {
	return []byte(strings.NewReplacer("TOOL", toolName(engineName), "VERSION", to).Replace(f.template))
}

// edit pins the target, in the target engine's entry or else in place of the
// other engine's. A choice with no number in it, such as "latest", is kept.
func (f versionFile) edit(src []byte, engineName, to string) ([]byte, []Edit) {
	tool := toolName(engineName)
	var at []int
	for _, match := range f.pin.FindAllSubmatchIndex(src, -1) {
		if at == nil || path.Base(string(src[match[2]:match[3]])) == tool {
			at = match
		}
	}
	if at == nil {
		return src, nil
	}
	name, between, pinned := string(src[at[2]:at[3]]), string(src[at[3]:at[4]]), string(src[at[4]:at[5]])
	if !strings.ContainsAny(pinned, "0123456789") {
		to = pinned
	}
	if name == "" {
		tool = ""
	} else if source, _, ok := strings.Cut(name, ":"); ok {
		tool = source + ":" + map[string]string{"terraform": "hashicorp/terraform", "opentofu": "opentofu/opentofu"}[tool]
	}
	old, now := name+between+pinned, tool+between+to
	if old == now {
		return src, nil
	}
	edit := Edit{Line: 1 + bytes.Count(src[:at[2]], []byte("\n")), Old: strings.TrimSpace(name + " " + pinned), New: strings.TrimSpace(tool + " " + to)}
	return textfile.Spliced(src, []textfile.Splice{{Start: at[2], End: at[5], Text: now}}), []Edit{edit}
}
