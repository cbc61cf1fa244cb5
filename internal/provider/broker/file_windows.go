package broker

import (
	"errors"
	"os/exec"
)

// The broker cannot vouch for files here, so every run goes the plain way.
var errWindows = errors.New("the broker does not run on Windows")

func identify(string) (fileIdentity, error) { return fileIdentity{}, errWindows }

func keepPrivate(string) error { return errWindows }

func detach(*exec.Cmd) error { return errWindows }
