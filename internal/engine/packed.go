package engine

import (
	"bytes"
	"compress/flate"
	"io"
)

// Packed is what a call has printed, compressed. It is all in memory, so neither writing nor reading it fails.
type Packed struct {
	packer *flate.Writer
	text   bytes.Buffer
	size   int
}

func (p *Packed) Write(text []byte) (int, error) {
	if p.packer == nil {
		p.packer, _ = flate.NewWriter(&p.text, flate.BestSpeed) // the level is valid
	}
	p.size += len(text)
	return p.packer.Write(text)
}

// close returns nil if nothing was printed.
func (p *Packed) close() *Packed {
	if p.packer == nil {
		return nil
	}
	_ = p.packer.Close()
	p.packer = nil
	return p
}

// WriteTo writes the output as it was printed.
func (p *Packed) WriteTo(w io.Writer) (int64, error) {
	if p == nil {
		return 0, nil
	}
	return io.Copy(w, flate.NewReader(bytes.NewReader(p.text.Bytes())))
}

// Document is as [Output.Document].
func (p *Packed) Document() []byte {
	if p == nil {
		return nil
	}
	text := make([]byte, p.size)
	_, _ = io.ReadFull(flate.NewReader(bytes.NewReader(p.text.Bytes())), text)
	return Output{Stdout: text}.Document()
}
