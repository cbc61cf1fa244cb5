//go:build !linux && !darwin

package journal

import (
	"errors"
	"os"
)

func readMark(string) string { return "" }

func writeMark(string, string, bool) error { return errors.ErrUnsupported }

func makePrivate(dir string) error { return os.MkdirAll(dir, 0o700) }
