package command

import (
	"context"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
)

// Format gives configuration files the engine's own style. It needs no init.
type Format struct {
	Host Host
	// Paths lists files and folders. Nil means the host's folder.
	Paths     []string
	Recursive bool
	// Check changes no file.
	Check bool
}

// Run returns the files that were not formatted. That is no error, even under Check.
func (c Format) Run(ctx context.Context) (files []string, err error) {
	out, err := Exec{Host: c.Host, Args: engine.FormatArgs(!c.Check, c.Recursive, c.Paths), Unmasked: true}.Run(ctx)
	for line := range strings.Lines(out.Stdout) {
		files = append(files, strings.TrimRight(line, "\r\n"))
	}
	return files, err
}

// Text formats the text of one file, and touches none.
func (c Format) Text(ctx context.Context, text string) (string, error) {
	out, err := Exec{Host: c.Host, Args: engine.FormatInputArgs(), Stdin: []byte(text), Unmasked: true}.Run(ctx)
	return out.Stdout, err
}
