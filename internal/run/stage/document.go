package stage

import (
	"context"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/engine/planfile"
	"github.com/tfrun-sdk/tfrun/internal/run/step"
)

// document is a plan's JSON.
type document struct {
	// text may lack the objects that stay as they are. Whole is then set, unless the host has no use for it.
	text  []byte
	whole func() []byte
}

// slimmed is the plan files that the engine is to show. They are the plan itself unless it is large.
type slimmed struct{ forDiff, forJSON *planfile.Lazy }

func (r Reader) slim(planned Planned) slimmed {
	itself := slimmed{planned.File, planned.File}
	file, err := planned.File.Read()
	if err != nil || r.Rewrite != nil || planned.Folder.Engine.Has(engine.UnchartedFlags) {
		return itself
	}
	forDiff, forJSON, err := file.Slim()
	if forDiff == nil || err != nil {
		return itself
	}
	saved, err := forDiff.SaveAs(planned.File.Path + "-for-diff")
	slim := slimmed{saved, saved}
	if err == nil && forJSON != forDiff {
		slim.forJSON, err = forJSON.SaveAs(planned.File.Path + "-for-json")
	}
	if err != nil {
		return itself
	}
	return slim
}

// document has the engine print the plan's JSON. Shown is the plan's file, or a slim one.
func (r Reader) document(ctx context.Context, planned Planned, shown *planfile.Lazy) (d document, err error) {
	show := func(plan *planfile.Lazy, packed bool) (engine.Output, error) {
		command := planned.Folder.Show(arguments.Show{View: arguments.View{JSON: true}}, plan)
		command.Packed = packed
		return step.Succeed(ctx, r.Steps, planned.Folder, command)
	}
	if shown != planned.File {
		if short, err := show(shown, true); err == nil { // or else the engine is to judge the plan itself
			d.text = short.Packed.Document()
		}
	}
	if d.text != nil && r.NoDocument {
		return d, nil
	}
	whole, err := show(planned.File, d.text != nil)
	if d.text == nil {
		return document{text: whole.Document()}, err
	}
	d.whole = whole.Packed.Document
	return d, err
}
