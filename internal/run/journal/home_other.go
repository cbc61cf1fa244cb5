//go:build !linux && !darwin

package journal

import (
	"errors"
)

func readMark(string) string { return "" }

func writeMark(string, string, bool) error { return errors.ErrUnsupported }
