package stage

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"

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
	slim := slimmed{planfile.Open(planned.File.Path + "-for-diff"), planfile.Open(planned.File.Path + "-for-json")}
	if os.WriteFile(slim.forDiff.Path, forDiff, 0o600) != nil || os.WriteFile(slim.forJSON.Path, forJSON, 0o600) != nil {
		return itself
	}
	return slim
}

// document has the engine print the plan's JSON. Shown is the plan's file, or a slim one.
func (r Reader) document(ctx context.Context, planned Planned, shown *planfile.Lazy) (d document, err error) {
	asJSON := arguments.Show{View: arguments.View{JSON: true}}
	err = step.SucceedInto(ctx, r.Steps, planned.Folder, planned.Folder.Show(asJSON, shown), func(printed *os.File) error {
		text, err := os.ReadFile(printed.Name())
		d.text = engine.Output{Stdout: text}.Document()
		return err
	})
	switch {
	case shown == planned.File:
		return d, err
	case err != nil:
		return r.document(ctx, planned, planned.File) // the engine is the judge of the plan itself
	case r.NoDocument:
		return d, nil
	}
	var packed bytes.Buffer
	err = step.SucceedInto(ctx, r.Steps, planned.Folder, planned.Folder.Show(asJSON, planned.File), func(whole *os.File) error {
		packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
		_, err := io.Copy(packer, whole)
		return errors.Join(err, packer.Close())
	})
	d.whole = func() []byte {
		// These read what has just been written, from memory.
		unpacker, _ := gzip.NewReader(bytes.NewReader(packed.Bytes()))
		text, _ := io.ReadAll(unpacker)
		return engine.Output{Stdout: text}.Document()
	}
	return d, err
}
