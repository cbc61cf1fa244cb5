package provisioners

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

// Shield makes each local-exec provisioner clear the variable that names the run's providers. Its command
// inherits the engine's environment, so an engine that it starts would use them in place of its own.
// It returns the files that it has changed, and what it has added to them.
func Shield(sources []planfile.Source) (changed []planfile.Source, added Additions, err error) {
	for _, source := range sources {
		resources, err := resourcesOf(source, "local-exec")
		if err != nil {
			return nil, nil, err
		}
		var splices []textfile.Splice
		for _, r := range resources {
			for _, block := range r.provisioners {
				more, err := shield(source, block)
				if err != nil {
					return nil, nil, err
				}
				splices = append(splices, more...)
			}
		}
		if splices == nil {
			continue
		}
		source.Text = textfile.Spliced(source.Text, splices) // which sorts them
		if _, err := resourcesOf(source, ""); err != nil {
			return nil, nil, fmt.Errorf("a local-exec provisioner in %s cannot be kept from the run's providers", source.Path)
		}
		changed = append(changed, source)
		shift := 0
		for _, s := range splices {
			shift += len(s.Text)
			added = append(added, Addition{File: source.Path, End: s.Start + shift, Bytes: len(s.Text), Lines: strings.Count(s.Text, "\n")})
		}
	}
	return changed, added, nil
}

func shield(source planfile.Source, block block) ([]textfile.Splice, error) {
	const cleared = `"` + engine.EnvReattach + `": ""`
	insert := func(at int, text string) textfile.Splice { return textfile.Splice{Start: at, End: at, Text: text} }
	environment, command := attributeOf(block.Body, "environment"), attributeOf(block.Body, "command")
	native := block.native != nil
	switch {
	case block.Labels[0] != "local-exec" || command == nil:
		return nil, nil
	case native && environment != nil:
		at := environment.Expr.Range()
		return []textfile.Splice{insert(at.Start.Byte, "merge({"+cleared+"}, "), insert(at.End.Byte, ")")}, nil
	case native:
		// A block that was written on one line needs these line ends, and any other allows them.
		return []textfile.Splice{insert(block.native.OpenBraceRange.End.Byte, "\nenvironment = {"+cleared+"}\n"), insert(block.native.CloseBraceRange.Start.Byte, "\n")}, nil
	case environment == nil:
		return []textfile.Splice{insert(command.NameRange.Start.Byte, `"environment": {`+cleared+"}, ")}, nil
	}
	at := environment.Expr.Range()
	members, isObject := bytes.CutPrefix(at.SliceBytes(source.Text), []byte("{"))
	switch {
	case !isObject:
		return nil, fmt.Errorf("the environment of a local-exec provisioner in %s is not written as an object", source.Path)
	case string(bytes.TrimSpace(members)) == "}":
		return []textfile.Splice{insert(at.Start.Byte+1, cleared)}, nil
	}
	return []textfile.Splice{insert(at.Start.Byte+1, cleared+", ")}, nil
}

// Addition is text that [Shield] has put into a file. It is part of the journal's format.
type Addition struct {
	File string `json:"file"`
	// End is where the text ends in the changed file.
	End   int `json:"end"`
	Bytes int `json:"bytes"`
	Lines int `json:"lines,omitempty"`
}

// Additions are those of one plan.
type Additions []Addition

// Undo gives diagnostics the places that they have in the user's own files.
func (all Additions) Undo(problems diags.Diagnostics) {
	for _, d := range problems {
		if d.Range == nil {
			continue
		}
		line := d.Range.Start.Line
		d.Range.Start = all.undo(d.Range.Filename, d.Range.Start)
		d.Range.End = all.undo(d.Range.Filename, d.Range.End)
		if d.Snippet != nil {
			d.Snippet.StartLine -= line - d.Range.Start.Line
		}
	}
}

func (all Additions) undo(file string, changed diags.Pos) diags.Pos {
	original := changed
	for _, added := range all {
		if added.File == file && added.End <= changed.Byte {
			original.Byte -= added.Bytes
			original.Line -= added.Lines
		}
	}
	return original
}
