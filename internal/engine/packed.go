package engine

import (
	"bytes"
	"compress/flate"
	"io"
	"net"
	"slices"
)

// Packed is what a call has printed, compressed. It is all in memory, so neither writing nor reading it fails.
type Packed struct {
	packer *flate.Writer
	text   pieces
	size   int
}

// pieces keeps what is written to it. A buffer would take three times the size as it grows.
type pieces [][]byte

func (p *pieces) Write(data []byte) (int, error) {
	*p = append(*p, bytes.Clone(data))
	return len(data), nil
}

func (p *Packed) reader() io.Reader {
	all := net.Buffers(slices.Clone(p.text))
	return flate.NewReader(&all)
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
	return io.Copy(w, p.reader())
}

// Document is as [Output.Document].
func (p *Packed) Document() []byte {
	if p == nil {
		return nil
	}
	text := make([]byte, p.size)
	_, _ = io.ReadFull(p.reader(), text)
	return Output{Stdout: text}.Document()
}
