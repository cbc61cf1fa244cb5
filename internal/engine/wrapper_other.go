//go:build !linux

package engine

import (
	"errors"
	"io"

	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
)

// canObserve is false: only Linux shows one process the surroundings of another.
const canObserve = false

func pipeSize(io.Writer) int { return 0 }

func findEngineBelow(int, string) int { return 0 }

func surroundings(int, string) (environ.Env, error) { return nil, errors.ErrUnsupported }
