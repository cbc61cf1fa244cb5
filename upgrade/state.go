package upgrade

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/textfile"
)

func (u *upgrade) backendOf(host command.Host) *backend.Backend {
	folder := backend.Folder{Dir: host.Dir, Env: host.Env, Workspace: host.Workspace, OpenTofu: u.target.Name == engine.OpenTofu}
	b, _ := backend.FromConfig(folder, arguments.Backend{Reconfigure: true}) // init reports its problems
	return b
}

// readState gives a local state's own bytes, encrypted or not, and pulls any other.
func (u *upgrade) readState(ctx context.Context, j *job, host command.Host) ([]byte, error) {
	path := u.backendOf(host).StatePath
	if path == "" {
		return command.State{Host: host, Vars: j.vars}.Pull(ctx)
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// stateHeader is what every format of state has at its top.
type stateHeader struct {
	Format  int    `json:"version"`
	Writer  string `json:"terraform_version"`
	Lineage string
	Serial  uint64
}

func headerOf(state []byte) (h stateHeader) {
	_ = json.NewDecoder(textfile.NewReader(bytes.NewReader(state))).Decode(&h) // the engine judges what is no state
	return h
}

// markOf identifies a state. A pulled one is encoded afresh each time, so its bytes cannot serve.
func markOf(state []byte) string {
	if h := headerOf(state); h.Lineage != "" {
		return fmt.Sprint(h.Lineage, "/", h.Serial)
	}
	return fmt.Sprintf("%x", sha256.Sum256(state))
}

// steppingStones gives the releases that must each apply a state before a 1.x engine can read it.
func (h stateHeader) steppingStones() (needs []string) {
	writer, err := version.NewVersion(h.Writer)
	before := func(release string) bool {
		return err == nil && writer.Core().LessThan(version.Must(version.NewVersion(release)))
	}
	legacy := h.Format >= 1 && h.Format < 4
	if legacy && (h.Format < 3 || before("0.11")) {
		needs = append(needs, "0.11.15")
	}
	if legacy {
		needs = append(needs, "0.12.31")
	}
	if legacy || before("0.13") {
		needs = append(needs, "0.13.7")
	}
	return needs
}

// checkAge fails a root whose state is too old.
func (u *upgrade) checkAge(j *job, state []byte) bool {
	h := headerOf(state)
	if j.Needs = h.steppingStones(); j.Needs == nil {
		return true
	}
	writer := "Terraform " + h.Writer
	if h.Writer == "" {
		writer = "Terraform 0.6 or earlier"
	}
	return u.tooOld(j, fmt.Sprintf("%s wrote it.", writer))
}

func (u *upgrade) tooOld(j *job, evidence string) bool {
	steps := strings.Join(j.Needs, ", then ")
	var problems diags.Diagnostics
	problems.Fail(&diags.EngineVersionError{}, "The state is too old: it needs Terraform "+steps+" first",
		fmt.Sprintf("%s %s reads states from 0.13 on. Apply the root with %s, and run the upgrade again.", evidence, title(u.target), steps))
	return j.check(problems.Err())
}

// explainInit recognises an init that failed on an old state, and says what that state needs.
func (u *upgrade) explainInit(j *job, host command.Host, problems diags.Diagnostics) (explained bool) {
	if b := u.backendOf(host); b.StatePath != "" {
		state, _ := os.ReadFile(b.StatePath)
		return !u.checkAge(j, state)
	}
	if !slices.ContainsFunc(problems, func(d diags.Diagnostic) bool { return d.Summary == "Invalid legacy provider address" }) {
		return false
	}
	// The engine gives out a remote state only as it would write it, with its own version.
	j.Needs = []string{"0.12.31", "0.13.7"}
	return !u.tooOld(j, "Its providers are named as they were before 0.13. If 0.12 wrote it, begin with 0.13.7.")
}

// workspaces lists the root's workspaces, and only the default where the backend has no others.
func (u *upgrade) workspaces(ctx context.Context, j *job, host command.Host, private string) ([]string, error) {
	names := []string{backend.DefaultWorkspace}
	if b := u.backendOf(host); b.Type == "local" {
		host.Workspace = "any"
		entries, _ := os.ReadDir(filepath.Dir(filepath.Dir(u.backendOf(host).StatePath)))
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
		return names, nil
	}
	target := &engine.Engine{Name: u.target.Name, Version: u.target.Version, Path: u.target.Path}
	args := []string{"workspace", "list"}
	if target.TakesVariables("workspace list") {
		files, err := variableFiles(j, u.env, private)
		if err != nil {
			return nil, err
		}
		args = append(args, files...)
	}
	out, err := target.Run(ctx, engine.Call{Dir: host.Dir, Env: u.env.With("TF_WORKSPACE", backend.DefaultWorkspace), Args: args})
	for line := range strings.Lines(string(out.Stdout)) {
		if name := strings.TrimSpace(line); out.Code == 0 && strings.HasPrefix(line, "  ") && name != "" && !strings.Contains(name, " ") {
			names = append(names, name)
		}
	}
	return names, err
}

// checkWorkspace skips a root that lacks the chosen workspace, which a plan would
// create, and tells of those that are not looked at.
func (u *upgrade) checkWorkspace(ctx context.Context, j *job, host command.Host, private string) bool {
	names, err := u.workspaces(ctx, j, host, private)
	if !j.check(err) {
		return false
	}
	if !slices.Contains(names, j.Workspace) {
		j.skip(fmt.Sprintf("it has no workspace %q", j.Workspace))
		return false
	}
	if others := slices.DeleteFunc(names, func(name string) bool { return name == j.Workspace || name == backend.DefaultWorkspace }); len(others) > 0 {
		j.Diagnostics.Warn("Workspaces not planned: "+strings.Join(others, ", "), "Run the upgrade with TF_WORKSPACE set to each of them.")
	}
	return true
}
