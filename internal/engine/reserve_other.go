//go:build !linux

package engine

import "os"

// reserve does nothing: only Linux is asked to keep disk space for a file.
func reserve(*os.File, int64) error { return nil }
