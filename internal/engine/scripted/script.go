// Package scripted stands in for the engine in tests. A test binary that links it acts as the
// engine when it is started through [Install]'s link: it plays a script, or records one.
package scripted

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/sys/textfile"
)

const (
	formatVersion = 1
	programName   = "tfrun-scripted-engine"
	scriptName    = "script.json"
)

// Script is what an engine answered. Hosts keep it in their testdata, so it is a stored format.
type Script struct {
	Version int    `json:"version"`
	Calls   []Call `json:"calls"`
	// Real is the engine to record. It is empty in a script that is played.
	Real string `json:"real,omitempty"`
}

// Call is one start of the engine.
type Call struct {
	// Command is what [commandOf] makes of the arguments. The calls of one command are played in their order.
	Command string   `json:"command"`
	Stdout  []string `json:"stdout,omitempty"`
	Stderr  string   `json:"stderr,omitempty"`
	// Status is the exit status, or Killed.
	Status int `json:"status,omitempty"`
	// Plan is the file of -out, and Files those that it wrote in the root module and its data directory.
	Plan  []byte            `json:"plan,omitempty"`
	Files map[string][]byte `json:"files,omitempty"`
	// State is the backend's state after an apply.
	State json.RawMessage `json:"state,omitempty"`
}

// Killed is the status of a call that a signal ends.
const Killed = -1

// The commands that are not just a subcommand's name.
const (
	Identify  = "identify"
	pullState = "state pull"
)

// Read reads a script.
func Read(path string) (script Script, err error) {
	text, err := textfile.Read(path)
	if err == nil {
		err = json.Unmarshal(text, &script)
	}
	if err == nil && script.Version != formatVersion {
		err = fmt.Errorf("its version is %d, and this tfrun reads version %d", script.Version, formatVersion)
	}
	return script, err
}

// Write writes the script for its owner alone, since plans and states hold secrets.
func (s Script) Write(path string) error {
	s.Version = formatVersion
	text, err := json.MarshalIndent(s, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o600)
}

// Install makes an engine in the empty folder dir, and returns its path.
func Install(dir string, script Script) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if err := script.Write(filepath.Join(dir, scriptName)); err != nil {
		return "", err
	}
	path := filepath.Join(dir, engine.BinaryName(programName))
	return path, os.Symlink(self, path)
}

// commandOf keeps the words of a command line that decide what kind of answer it gets. It
// leaves out the rest, so that a script lasts when tfrun comes to pass other flags.
func commandOf(args []string) string {
	switch {
	case len(args) == 0:
		return ""
	case slices.Contains(args, engine.ProbeFlag):
		return Identify
	case len(args) > 1 && (args[0] == "state" || args[0] == "workspace" || args[0] == "providers"):
		return args[0] + " " + args[1]
	case slices.Contains(args, "-destroy"):
		return args[0] + " -destroy"
	case slices.Contains(args, "-json") && args[0] != "plan" && args[0] != "apply":
		return args[0] + " -json"
	}
	return args[0]
}

// flagValue returns the value of a flag, such as "-out=", or "".
func flagValue(args []string, flag string) string {
	for _, arg := range args {
		if value, found := strings.CutPrefix(arg, flag); found {
			return value
		}
	}
	return ""
}
