package pins

import (
	"bytes"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Edit is the change of one entry. Old and New have the tool's name, if the file does, and its version.
type Edit struct {
	Line     int
	Old, New string
}

// ToolName is the name under which asdf and mise know an engine.
func ToolName(engineName string) string {
	if engineName == engine.OpenTofu {
		return "opentofu"
	}
	return engineName
}

// HasPin reports whether a file of this kind has an entry that [File.Rewrite] can change.
func (f File) HasPin(src []byte) bool { return f.format.entry.Match(src) }

// Create gives the text of a new file that pins a version of an engine.
func (f File) Create(engineName, to string) []byte {
	return []byte(strings.NewReplacer("TOOL", ToolName(engineName), "VERSION", to).Replace(f.format.template))
}

// Rewrite pins a version, in that engine's entry or else in place of the other engine's. A choice
// with no number in it, such as "latest", is kept. The edit is nil if nothing changes.
func (f File) Rewrite(src []byte, engineName, to string) ([]byte, *Edit) {
	tool := ToolName(engineName)
	var at []int
	for _, match := range f.format.entry.FindAllSubmatchIndex(src, -1) {
		if at == nil || bytes.HasSuffix(src[match[2]:match[3]], []byte(tool)) {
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
	backend, source, hasBackend := strings.Cut(name, ":")
	switch {
	case name == "" || strings.HasSuffix(name, tool):
		tool = name
	case strings.Contains(source, "/"):
		tool = backend + ":" + map[string]string{"terraform": "hashicorp/terraform", "opentofu": "opentofu/opentofu"}[tool]
	case hasBackend:
		tool = backend + ":" + tool
	}
	old, now := name+between+pinned, tool+between+to
	if old == now {
		return src, nil
	}
	edit := &Edit{Line: 1 + bytes.Count(src[:at[2]], []byte("\n")), Old: strings.TrimSpace(name + " " + pinned), New: strings.TrimSpace(tool + " " + to)}
	return textfile.Spliced(src, []textfile.Splice{{Start: at[2], End: at[5], Text: now}}), edit
}
