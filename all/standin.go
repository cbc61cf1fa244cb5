package all

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/internal/engine"
	"github.com/tfrun-sdk/tfrun/internal/project"
	"github.com/tfrun-sdk/tfrun/internal/project/config"
	"github.com/tfrun-sdk/tfrun/internal/project/refs"
	"github.com/tfrun-sdk/tfrun/internal/project/static"
	"github.com/tfrun-sdk/tfrun/internal/sandbox"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/internal/sys/jsontree"
	"github.com/tfrun-sdk/tfrun/plans"
)

// standIn is a private copy of a root, in which its terraform_remote_state blocks read the planned outputs of other roots.
type standIn struct {
	host command.Host
	// doubt says why its plan may differ from one in the root's own folder, or is empty.
	doubt string

	copied sandbox.Root
	// folder has the lent states and the journal.
	folder string
}

// sandboxes keeps the emptied ones for later roots. It is safe for concurrent use.
type sandboxes struct {
	mu   sync.Mutex
	idle []*sandbox.Sandbox
}

func (p *sandboxes) take(scratch string) (*sandbox.Sandbox, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		box := p.idle[last]
		p.idle = p.idle[:last]
		return box, nil
	}
	prefix, err := os.MkdirTemp(scratch, "copy-")
	return &sandbox.Sandbox{Prefix: prefix, NoNeighbours: true}, err
}

// remove leaves what it cannot remove to the command's end.
func (c *standIn) remove(pool *sandboxes) {
	if c == nil {
		return
	}
	_ = os.RemoveAll(c.folder)
	if c.copied.Sandbox != nil && c.copied.Empty() == nil {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		pool.idle = append(pool.idle, c.copied.Sandbox)
	}
}

// makeStandIn returns a stand-in to remove even with an error.
func makeStandIn(ctx context.Context, s *session, u *unit, l *loan) (c *standIn, err error) {
	c = &standIn{host: l.host}
	// The copy then has the fetched modules, and the root's own folder need not be initialised again for the apply.
	_, _ = command.Prepare{Host: l.host, Backend: u.backend(), Vars: l.vars}.Run(ctx) // the plan reports what is wrong
	c.folder, err = os.MkdirTemp(s.scratch.Path, "stand-in-")
	if err != nil {
		return c, err
	}
	box, err := s.sandboxes.take(s.scratch.Path)
	if err != nil {
		return c, err
	}
	c.copied, err = box.FillWithRoot(ctx, l.host.Dir, l.host.Env)
	if err != nil {
		return c, err
	}
	c.host.Cwd = l.host.Dir
	c.host.Dir = box.Path(l.host.Dir)
	c.host.Env = c.copied.Env
	c.host.RunsDir = filepath.Join(c.folder, "runs")

	original, _ := config.LoadTree(l.host.Dir, project.Folder{Dir: l.host.Dir, Env: l.host.Env}.DataDir(), true) // the engine reports mistakes
	var altered []string
	for _, m := range original.Modules {
		changed, err := c.alter(m, l)
		if err != nil {
			return c, err
		}
		altered = append(altered, changed...)
	}
	c.doubt = cmp.Or(c.doubt, c.doubtOfReads(original, altered))
	if original.Root.Encrypted || environ.Env(l.host.Env).Get(engine.EnvEncryption) != "" {
		return c, c.readInTheClear(ctx, l)
	}
	return c, nil
}

// alter disguises a module's copy and redirects its blocks. It returns the paths of the files in which the copy now differs.
func (c *standIn) alter(m *config.Module, l *loan) (altered []string, err error) {
	dir := files.Physical(m.Dir)
	if copied := c.copied.Path(dir); files.Physical(copied) != copied { // it has an absolute source, and so is the user's own folder
		if static.HasRemoteStates(m) {
			c.doubt = "It reads a state in " + m.Dir + ", which cannot be copied."
		}
		return nil, nil
	}
	altered, err = sandbox.Disguise{Prefix: c.copied.Prefix}.Module(c.copied.Path(dir))
	byBlock := map[string][]futureState{}
	for _, future := range l.futureStates {
		if files.Physical(filepath.Join(l.host.Dir, filepath.FromSlash(future.Module))) == dir {
			byBlock[future.Name] = append(byBlock[future.Name], future)
		}
	}
	var overrides string
	for _, name := range sortedKeys(byBlock) {
		override, redirectErr := c.redirect(m, name, byBlock[name])
		overrides += override
		err = errors.Join(err, redirectErr)
	}
	if overrides == "" || err != nil {
		return altered, err
	}
	added, err := sandbox.OverrideBlocks(c.copied.Path(dir), overrides)
	return append(altered, added), err
}

// redirect writes the states that one block's instances are lent, and returns the block's override.
func (c *standIn) redirect(m *config.Module, name string, futures []futureState) (string, error) {
	arguments, isNative := m.ArgumentTexts("data", engine.RemoteStateType, name)
	var lent []engine.LentState
	for _, future := range futures {
		if future.Settings != nil && (!isNative || slices.Contains(slices.Collect(maps.Values(future.Settings)), "")) {
			c.doubt = fmt.Sprintf("It reads the present outputs of %s, which will change.", future.Root)
			continue
		}
		file, err := os.CreateTemp(c.folder, "*.tfstate")
		if err != nil {
			return "", err
		}
		_, err = file.Write(future.state())
		if err := errors.Join(err, file.Close()); err != nil {
			return "", err
		}
		lent = append(lent, engine.LentState{Path: file.Name(), When: future.Settings})
	}
	if lent == nil {
		return "", nil
	}
	if refs.TakesSettingsOf(m, name) {
		c.doubt = "It uses the settings of " + engine.RemoteStateType + "." + name + ", which are others in a private copy."
	}
	// Of two conditions that an instance meets, the narrower is its own.
	slices.SortStableFunc(lent, func(a, b engine.LentState) int { return len(b.When) - len(a.When) })
	return engine.RedirectRemoteState(name, arguments, lent), nil
}

// readInTheClear keeps OpenTofu from expecting the lent states to be encrypted.
func (c *standIn) readInTheClear(ctx context.Context, l *loan) error {
	if found, err := (command.Version{Host: l.host}).Run(ctx); err != nil || found.Name != engine.OpenTofu {
		return nil // the plan reports what is wrong
	}
	var addresses []string
	for _, future := range l.futureStates {
		addresses = append(addresses, cmp.Or(future.Address, "data."+engine.RemoteStateType+"."+future.Name))
	}
	return sandbox.Override(c.host.Dir, engine.ReadInTheClear(addresses))
}

// doubtOfReads says whether the configuration reads one of its own files in which the copy differs.
func (c *standIn) doubtOfReads(original *config.Tree, altered []string) string {
	unknown := func(string) (cty.Value, bool) { return cty.DynamicVal, false }
	reads := static.NewLibrary().Root(static.Input{Tree: original, Workspace: c.host.Workspace, Variable: unknown}).Reads()
	for _, read := range slices.Concat(sortedKeys(reads.Opened), sortedKeys(reads.Given)) {
		path := c.copied.Path(files.Physical(files.Resolve(original.Root.Dir, filepath.FromSlash(read))))
		if !strings.Contains(read, static.Unknown) && slices.ContainsFunc(altered, func(file string) bool { return files.Within(path, file) }) {
			return "It reads its own configuration files, which differ in the private copy that it was planned in."
		}
	}
	for pattern := range reads.Listed {
		if strings.HasPrefix(pattern, "**") && !strings.Contains(path.Base(pattern), ".") {
			return "It lists all the files in its folder, which differ in the private copy that it was planned in."
		}
	}
	return ""
}

// doubtOf adds what the stand-in's plan shows.
func (c *standIn) doubtOf(plan *plans.Plan) string {
	if plan != nil && bytes.Contains(plan.Document(), bytes.Trim(jsontree.Marshal(filepath.ToSlash(c.copied.Prefix)), `"`)) {
		return "A value holds the path of the private copy that it was planned in."
	}
	return c.doubt
}

func (f futureState) state() []byte {
	stored := map[string]engine.StoredOutput{}
	for name, o := range f.outputs {
		stored[name] = engine.StoredOutput{Value: jsontree.Marshal(o.Value), Type: jsontree.Marshal(withTypes(o.wanted(), o.Value)), Sensitive: o.Sensitive}
	}
	return engine.StateWithOutputs(stored)
}
