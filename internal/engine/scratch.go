package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
)

// Scratch is an empty folder in which the engine works apart from any user's configuration.
type Scratch struct {
	Engine *Engine
	Dir    string
	// Cwd is the run's, by which a version manager's shim chooses the engine and its credentials.
	Cwd string
	Env environ.Env
}

// DataDir is where init puts its work.
func (s Scratch) DataDir() string { return filepath.Join(s.Dir, DefaultDataDir) }

// Run makes a short call in the folder.
func (s Scratch) Run(ctx context.Context, args []string) (Output, error) {
	return s.RunWithInput(ctx, args, nil)
}

// RunWithInput is Run for a call that reads its input, which then never touches the disk.
func (s Scratch) RunWithInput(ctx context.Context, args []string, input []byte) (Output, error) {
	call := Call{Dir: s.Dir, Cwd: s.Cwd, Env: s.Env.With(EnvDataDir, DefaultDataDir), Args: args}
	if input != nil {
		call.Stdin = bytes.NewReader(input)
	}
	return s.Engine.Run(ctx, call)
}

// initWith writes a module that has only these settings, and one more file, and runs init.
func (s Scratch) initWith(ctx context.Context, settings map[string]any, name string, content []byte, flags []string) error {
	module := jsontree.Marshal(map[string]any{"terraform": settings})
	err := errors.Join(
		os.WriteFile(filepath.Join(s.Dir, "main.tf.json"), module, 0o600),
		os.WriteFile(filepath.Join(s.Dir, name), content, 0o600),
	)
	if err != nil {
		return err
	}
	out, err := s.Run(ctx, words("init", "-input=false", flags))
	if err != nil {
		return err
	}
	return out.Err(Place{Dir: s.Dir})
}

// InstallProviders installs the providers at the versions that the lock file selects.
func (s Scratch) InstallProviders(ctx context.Context, addresses []string, lockFile []byte, pluginDirs []string) error {
	required := map[string]any{}
	for i, address := range addresses {
		required[fmt.Sprint("p", i)] = map[string]string{"source": address}
	}
	flags := words("-backend=false", each("-plugin-dir=", pluginDirs))
	return s.initWith(ctx, map[string]any{"required_providers": required}, LockFileName, lockFile, flags)
}

// FetchModule downloads one module's package, and returns the folder that holds it. What the
// engine makes of it as a child, or of the modules that it calls, does not matter.
func (s Scratch) FetchModule(ctx context.Context, source, version string) (string, error) {
	dir, out, err := s.get(ctx, source, version)
	if entries, _ := os.ReadDir(dir); err == nil && len(entries) == 0 {
		err = out.Err(Place{Dir: s.Dir})
	}
	return dir, err
}

// FetchPackage is FetchModule for a source that names a whole package and no registry. It asks for a folder
// that no package has, so that the engine stops when it has the package, and fetches nothing that it calls.
func (s Scratch) FetchPackage(ctx context.Context, source string) (string, error) {
	const absent = "tfrun-no-such-folder"
	dir, out, err := s.get(ctx, WithSubdir(source, absent), "")
	missedIt := func(d diags.Diagnostic) bool { return strings.Contains(d.Summary+d.Detail, `"`+absent+`" not found`) }
	if err == nil && !slices.ContainsFunc(out.Complaints(), missedIt) {
		err = cmp.Or(out.Err(Place{Dir: s.Dir}), errors.New("the engine did not stop at the package"))
	}
	return dir, err
}

// WithSubdir gives the source of a folder in a package. The folder may be "".
func WithSubdir(source, subdir string) string {
	if subdir == "" {
		return source
	}
	address, query, hasQuery := strings.Cut(source, "?")
	if hasQuery {
		query = "?" + query
	}
	return address + "//" + subdir + query
}

// get returns the folder to which the engine was to fetch the module.
func (s Scratch) get(ctx context.Context, source, version string) (dir string, out Output, err error) {
	const call = "fetched"
	file := hclwrite.NewEmptyFile()
	body := file.Body().AppendNewBlock("module", []string{call}).Body()
	body.SetAttributeValue("source", cty.StringVal(source))
	if version != "" {
		body.SetAttributeValue("version", cty.StringVal(version))
	}
	if err := os.WriteFile(filepath.Join(s.Dir, "main.tf"), file.Bytes(), 0o600); err != nil {
		return "", out, err
	}
	out, err = s.Run(ctx, GetArgs())
	return filepath.Join(s.DataDir(), "modules", call), out, err
}

// SetUpBackend connects the folder to a backend, for commands on its state.
// The settings are a JSON object.
func (s Scratch) SetUpBackend(ctx context.Context, kind string, settings []byte) error {
	var given map[string]any
	if err := jsontree.Decode(settings, &given); err != nil {
		return err
	}
	jsontree.Prune(given)
	literal := string(jsontree.Marshal(given))
	if s.Engine.Has(EvaluatesBackendFiles) {
		literal = strings.NewReplacer("${", "$${", "%{", "%%{").Replace(literal)
	}
	block := map[string]any{"backend": map[string]any{kind: struct{}{}}}
	// With no plugins to be had, init sets up the backend and then fails on the
	// state's providers, which those commands do not need.
	err := s.initWith(ctx, block, "settings.json", []byte(literal), []string{"-backend-config=settings.json", "-plugin-dir=."})
	if files.Exists(filepath.Join(s.DataDir(), StateFileName)) {
		return nil
	}
	return err
}
