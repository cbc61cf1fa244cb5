package moves

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tfrun-sdk/tfrun/arguments"
	"github.com/tfrun-sdk/tfrun/backend"
	"github.com/tfrun-sdk/tfrun/command"
	"github.com/tfrun-sdk/tfrun/diags"
	"github.com/tfrun-sdk/tfrun/internal/report/workflow"
	"github.com/tfrun-sdk/tfrun/internal/run/journal"
	"github.com/tfrun-sdk/tfrun/internal/sys/environ"
	"github.com/tfrun-sdk/tfrun/internal/sys/files"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// The search for a split sees the two roots as two modules of one configuration, so that their addresses cannot collide.
const (
	sourceModule      state.ModulePath = "module.tfrun_source"
	destinationModule state.ModulePath = "module.tfrun_destination"
)

func inside(root state.ModulePath, addr state.Address) state.Address {
	addr.Module = state.ModulePath(strings.TrimSuffix(string(root+"."+addr.Module), "."))
	return addr
}

// outside undoes inside.
func outside(addr state.Address) state.Address {
	addr.Module = state.NewModulePath(addr.Module.Steps()[1:]...)
	return addr
}

// side is one of the roots of a split.
type side struct {
	*rehearsal
	// first is the plan before anything is handed over, and edited the state afterwards.
	first  *snapshot
	edited []byte
}

// handover is one execution of a Split.
type handover struct {
	source, destination *side
	// moves are the objects that the destination lacks, and arrived those that it has already, as after a split that was stopped.
	moves, arrived []Move
}

// open plans both roots as they are.
func (h *handover) open(ctx context.Context) error {
	for _, s := range []*side{h.source, h.destination} {
		if err := s.open(ctx); err != nil {
			return err
		}
	}
	if id := h.source.backend().State; h.isInOneFolder() && id.Known() && id == h.destination.backend().State {
		return diags.Failure(&diags.InvalidArgumentsError{}, "The destination is the source",
			"For moves within one root, use the moves command. For another state of this folder, give -to-workspace or -to-variant.")
	}
	for _, s := range []*side{h.source, h.destination} {
		workflow.Log(s.events, "Planning %s.", s.dir)
		first, err := s.planWith(ctx, "", nil)
		if err != nil {
			return err
		}
		s.first = first
		if err := s.detach(ctx); err != nil {
			return err
		}
	}
	id := h.source.backend().State
	if id.Known() && id == h.destination.backend().State || len(h.source.first.stored) > 0 && sameState(h.source.original, h.destination.original) {
		return diags.Failure(&diags.InvalidConfigError{}, "The two roots have the same state", "Give the destination a backend of its own, such as another key or path, that does not hold a copy of the source's state.")
	}
	return nil
}

func (h *handover) isInOneFolder() bool {
	return files.Physical(h.source.dir) == files.Physical(h.destination.dir)
}

// find pairs what the source would destroy with what the destination would create.
func (h *handover) find(ctx context.Context, pins []Move, report *SplitReport) error {
	h.arrived = alreadyThere(h.source.first, h.destination.first)
	var inner []Move
	for _, pin := range pins {
		if !slices.Contains(h.arrived, pin) {
			inner = append(inner, Move{inside(sourceModule, pin.From), inside(destinationModule, pin.To)})
		}
	}
	rules, _ := h.source.args.rules() // Validate has seen them.
	s, err := newSearch(h.combine(h.destination.first), rules, inner)
	if err != nil {
		plain := strings.NewReplacer(string(sourceModule)+".", "", string(destinationModule)+".", "")
		return diags.Failure(&diags.InvalidArgumentsError{}, "Invalid pin", plain.Replace(err.Error())+".")
	}
	s.onlyCommands = true
	err = s.run(func(_, steps []Move) (*snapshot, error) {
		h.moves = nil
		for _, step := range steps {
			if !strings.HasPrefix(string(step.From.Module), string(sourceModule)) {
				return nil, diags.Failure(&diags.InvalidArgumentsError{}, "Invalid pin", "The destination has an object at "+outside(step.From).String()+" already.")
			}
			h.moves = append(h.moves, Move{outside(step.From), outside(step.To)})
		}
		workflow.Log(h.source.events, "Planning the destination with the objects found so far (%d).", len(steps))
		if err := h.editStates(); err != nil {
			return nil, err
		}
		next, err := h.destination.planWith(ctx, "", h.destination.edited)
		if err != nil {
			return nil, err
		}
		return h.combine(next), nil
	}, false)
	if err != nil {
		return err
	}
	report.Moves = append(append(report.Moves, h.moves...), h.arrived...)
	slices.SortFunc(report.Moves, func(a, b Move) int { return a.From.Compare(b.From) })
	report.Ambiguous, report.Unmatched = s.leftovers()
	report.Guesses = s.guesses()
	for _, list := range [][]Unpaired{report.Ambiguous, report.Unmatched, report.Guesses} {
		for i, o := range list {
			list[i].Address = outside(o.Address)
			for j, c := range o.Candidates {
				o.Candidates[j].Address = outside(c.Address)
			}
		}
	}
	return nil
}

// alreadyThere pairs the source's deletions with the objects that the destination has, and keeps, with the same ID and values.
func alreadyThere(source, destination *snapshot) (pairs []Move) {
	identify := func(c *change) string {
		attributes := storedObject(c, c.address, nil).tree
		if id, _ := attributes["id"].(string); id == "" && attributes["arn"] == nil {
			return ""
		}
		return c.address.Type + encode(attributes)
	}
	kept := map[string][]state.Address{}
	for _, c := range destination.changes {
		if c.hasObject() && c.isDeclared() {
			identity := identify(c)
			kept[identity] = append(kept[identity], c.address)
		}
	}
	delete(kept, "")
	for _, c := range source.changes {
		if c.action != plans.Delete {
			continue
		}
		identity := identify(c)
		if found := kept[identity]; len(found) == 1 {
			pairs = append(pairs, Move{c.stored, found[0]})
			delete(kept, identity)
		}
	}
	return pairs
}

// combine joins the source's first plan and one of the destination. Only the source's deletions and the
// destination's creations may be paired, so every other change is shown as none.
func (h *handover) combine(destination *snapshot) *snapshot {
	both := newSnapshot()
	gone, placed := map[state.Address]bool{}, map[state.Address]bool{}
	for _, m := range slices.Concat(h.moves, h.arrived) {
		gone[m.From] = true
	}
	for _, m := range h.moves {
		placed[m.To] = true
	}
	add := func(root state.ModulePath, c change, takesPart bool) {
		c.address = inside(root, c.address)
		c.stored = inside(root, c.stored)
		if !takesPart {
			c.action = plans.NoOp
		}
		both.add(&c)
	}
	for _, c := range destination.changes {
		add(destinationModule, *c, c.action == plans.Create || placed[c.stored])
	}
	for _, c := range h.source.first.changes {
		if c.hasObject() && !gone[c.stored] {
			add(sourceModule, *c, c.action == plans.Delete)
		}
	}
	for block, arguments := range destination.configured {
		both.configured[string(destinationModule)+"."+block] = arguments
		both.ignored[string(destinationModule)+"."+block] = destination.ignored[block]
	}
	return both
}

// editStates works out the two states after the hand-over.
func (h *handover) editStates() error {
	from, err := parseStateFile(h.source.original)
	if err != nil {
		return err
	}
	to := from.newEmpty()
	if len(bytes.TrimSpace(h.destination.original)) > 0 {
		to, err = parseStateFile(h.destination.original)
		if err != nil {
			return err
		}
	}
	for _, m := range h.moves {
		if err := from.move(m, to); err != nil {
			return err
		}
		// They are addresses of the source. The destination's next apply records its own.
		for _, instance := range to.objects[m.To].Instances {
			delete(instance, "dependencies")
		}
	}
	for _, m := range h.arrived {
		delete(from.objects, m.From)
	}
	h.source.edited = from.encodeNext()
	h.destination.edited = to.encodeNext()
	return nil
}

// verifyStates plans the source without the objects. The search's last plan was the destination's with them.
func (h *handover) verifyStates(ctx context.Context, report *SplitReport) error {
	if len(report.Moves) == 0 {
		return nil
	}
	if err := h.editStates(); err != nil {
		return err
	}
	workflow.Log(h.source.events, "Planning the source without them.")
	_, err := h.source.planWith(ctx, "", h.source.edited)
	return err
}

// writeStates writes the destination's state and then the source's, so that a stop leaves an object in both, never in
// neither. The engine takes the lock of the state that it writes, and meanwhile the other's is held for it.
func (h *handover) writeStates(ctx context.Context, report *SplitReport) (err error) {
	source, destination := h.source.realState(), h.destination.realState()
	releaseSource, err := source.lock(ctx)
	if err != nil {
		return err
	}
	defer releaseSource() //nolint:errcheck // On the way to success it is called, and checked, below.
	report.Source.Backup, err = h.source.backUp(ctx)
	if err != nil {
		return err
	}
	report.Destination.Backup, err = h.destination.backUp(ctx)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}

	ctx = context.WithoutCancel(ctx) // From here on, finishing is the safest way to stop.
	if len(h.moves) > 0 {
		workflow.Log(h.source.events, "Writing the destination's state.")
		if err := destination.push(ctx, h.destination.edited); err != nil {
			return err
		}
		report.Destination.StateWritten = true
	}
	workflow.Log(h.source.events, "Writing the source's state.")
	unfinished := diags.Failure(nil, "The objects are now in both states",
		"Apply neither root: the source would destroy them. Run the same command again, which takes them out of the source.")
	releaseDestination, err := destination.lock(ctx)
	if err != nil {
		return errors.Join(err, unfinished)
	}
	defer func() { err = errors.Join(err, releaseDestination()) }()
	if err := cmp.Or(h.checkArrival(ctx), releaseSource()); err != nil {
		return errors.Join(err, unfinished)
	}
	if err := source.push(ctx, h.source.edited); err != nil {
		return errors.Join(err, unfinished)
	}
	report.Source.StateWritten = true
	return nil
}

// checkArrival reads the destination's state back, before the source gives up its objects.
func (h *handover) checkArrival(ctx context.Context) error {
	now, err := h.destination.realState().Run(ctx)
	if err != nil {
		return err
	}
	for _, m := range h.moves {
		if now.Instance(m.To) == nil {
			return fmt.Errorf("the destination's state lacks %s after it was written", m.To)
		}
	}
	return nil
}

func (s *side) realState() stored {
	host := s.real
	host.View = nil
	host.Workspace = s.workspace
	return stored{command.State{Host: host, Backend: arguments.Backend{Config: s.args.BackendConfig}, Vars: s.args.Vars}}
}

// backUp saves a copy of the real state, provided that it is still the one that was rehearsed.
func (s *side) backUp(ctx context.Context) (string, error) {
	now, err := s.realState().Pull(ctx)
	if err != nil {
		return "", err
	}
	if !sameState(now, s.original) {
		return "", diags.Failure(&diags.StalePlanError{}, "A state changed during the rehearsal", "Nothing was written. Run the command again. The root is "+s.dir+".")
	}
	// A local state is copied as it is, so that an encrypted one stays so.
	if b := s.backend(); b.StatePath != "" && files.Exists(b.StatePath) {
		now, err = os.ReadFile(b.StatePath)
		if err != nil {
			return "", err
		}
	} else if now, err = s.realState().seal(ctx, now); err != nil {
		return "", err
	}
	backups, err := journal.StateBackups(s.dir, environ.Or(s.real.Env))
	if err != nil {
		return "", err
	}
	return workflow.BackUp(backups, s.workspace, now)
}

// backend is that of the user's own folder. Its plans report any problem with it.
func (s *side) backend() *backend.Backend {
	folder := backend.Folder{Dir: s.dir, Env: s.real.Env, Workspace: cmp.Or(s.workspace, s.real.Workspace), Config: s.real.InitDefaults.BackendConfig}
	b, _ := backend.FromConfig(folder, s.realState().Backend)
	return b
}
