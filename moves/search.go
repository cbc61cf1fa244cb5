package moves

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/tfrun-sdk/tfrun/internal/engine/planjson"
	"github.com/tfrun-sdk/tfrun/plans"
	"github.com/tfrun-sdk/tfrun/state"
)

// planner plans as if the commands had been run and the blocks written.
type planner func(blocks, commands []Move) (*snapshot, error)

// refusedError is a planner's report that the engine does not accept some of the blocks.
type refusedError struct {
	blocks []Move
	cause  error
}

func (e *refusedError) Error() string { return e.cause.Error() }
func (e *refusedError) Unwrap() error { return e.cause }

// search pairs objects over several plans. It knows an object by its origin, the address that the user's state has
// for it.
//
// Comparison proposes pairs, and the engine judges them. A pair is proposed when each fits the other and nothing else,
// with an unknown value fitting anything; or when they are each other's nearest; or when the rest of their module has
// moved the same way. Once nothing new appears, each pair must hold in the plan that has all the moves, or it is withdrawn.
type search struct {
	rules        []ignoreRule
	onlyCommands bool
	first, last  *snapshot
	// pairs is keyed by origin, and taken holds their destinations.
	pairs map[state.Address]*pair
	taken map[state.Address]bool
	// withdrawn holds why each pair of equal values does not hold. It is never proposed again.
	withdrawn map[Move]Candidate
	// tried holds the pairs that were withdrawn with weaker evidence. Other evidence may bring one back.
	tried map[attempt]bool
	// twins holds the objects that have been seen to equal others, with how many facts were known of them then.
	twins map[state.Address]int
	// tooWide holds the blocks for a whole module or resource that the engine did not carry out.
	tooWide map[Move]bool
	// route is what last was planned with.
	route route

	// open is the matching of what last leaves unpaired. Of its stored objects, tied has those that are equally near
	// to several, and guessed those whose nearest differs only in what ignore_changes hides.
	open    *matching
	tied    map[*object][]*object
	guessed map[*object]*object
	// ids gives the identifiers of every object of last.
	ids func() identifiers
}

// evidence is why a pair was proposed.
type evidence int

const (
	pinned evidence = iota
	equalValues
	nearestValues
	sameModule
)

type attempt struct {
	Move
	evidence evidence
}

type pair struct {
	to       state.Address
	evidence evidence
	// stored and wanted are the two sides as they were matched. A pin has neither.
	stored, wanted *object
	// hadRivals says that other wanted objects fitted too, while they waited on more.
	hadRivals bool
	// refused is set once the engine has refused the pair's moved block.
	refused bool
}

func newSearch(first *snapshot, rules []ignoreRule, pins []Move) (*search, error) {
	s := &search{
		rules: rules, first: first, last: first, pairs: map[state.Address]*pair{}, withdrawn: map[Move]Candidate{},
		tried: map[attempt]bool{}, twins: map[state.Address]int{}, tooWide: map[Move]bool{},
	}
	given, err := expandPins(pins, first)
	for origin, to := range given {
		s.pairs[origin] = &pair{to: to}
	}
	return s, err
}

// run ends, since each round adds a pair or withdraws one that never returns. With replan it plans at least once.
func (s *search) run(plan planner, replan bool) error {
	replan = replan || len(s.pairs) > 0
	for s.propose() || replan || s.withdraw() {
		replan = false
		if err := s.plan(plan); err != nil {
			return err
		}
	}
	return nil
}

// plan plans with the pairs. Where the engine does not take a block, it falls back on narrower ones, and then on commands.
func (s *search) plan(plan planner) error {
	for {
		s.route = s.newRoute()
		next, err := plan(s.route.blocks, s.route.commands)
		var failed []Move
		if refused, ok := errors.AsType[*refusedError](err); ok {
			failed = refused.blocks
		} else if err != nil {
			return err
		} else {
			failed = s.route.wideBlocksPassedOver(next)
		}
		if len(failed) == 0 {
			s.last = next
			return nil
		}
		wide := slices.DeleteFunc(slices.Clone(failed), func(block Move) bool { return !s.route.isWide(block) })
		for _, block := range wide {
			s.tooWide[block] = true
		}
		for origin, p := range s.pairs {
			p.refused = p.refused || len(wide) == 0 && slices.Contains(failed, s.block(origin))
		}
	}
}

// propose adds the pairs that the last plan shows, and reports whether there are any.
func (s *search) propose() bool {
	s.taken = map[state.Address]bool{}
	for _, p := range s.pairs {
		s.taken[p.to] = true
	}
	var stored, wanted []*object
	for _, c := range s.last.changes {
		// An object that changes in place takes part, since count may have shifted under it.
		inPlace := c.hasObject() && !c.movedByUser() && (c.action == plans.Replace || c.action == plans.Update && isCounted(c.address))
		origin := s.route.origin(c.stored)
		if (c.action == plans.Delete || inPlace) && s.pairs[origin] == nil && s.first.stored[origin] != nil {
			stored = append(stored, storedObject(c, origin, s.rules))
		}
		if (c.action == plans.Create || inPlace) && !s.taken[c.address] {
			wanted = append(wanted, s.last.vacancy(c, s.rules))
		}
	}
	s.open = match(stored, wanted)
	s.ids = sync.OnceValue(func() identifiers { return s.identifiers(func(*change) bool { return true }) })
	before := len(s.pairs)
	s.proposeEqual()
	s.proposeNearest()
	s.proposeByModule()
	return len(s.pairs) > before
}

// proposeEqual pairs the objects that fit each other and nothing else.
func (s *search) proposeEqual() {
	for _, o := range s.open.stored {
		only := s.open.only(o)
		w := cmp.Or(only, s.open.surest(o, s.waiting))
		if w != nil && !s.isTwin(o, w) && !s.hidesParent(o, w) {
			s.add(&pair{to: w.address, stored: o, wanted: w, evidence: equalValues, hadRivals: only == nil})
		}
		for _, c := range s.open.classes[o] {
			if !c.isSingle() {
				s.noteTwin(o, c.wanted[0])
			}
		}
	}
}

// add proposes a pair, unless one of its ends is paired, or it has failed before. It refuses to disturb an object that
// the user's plan keeps, except for a shift within one resource block.
func (s *search) add(p *pair) {
	m := Move{p.stored.address, p.to}
	_, withdrawn := s.withdrawn[m]
	if withdrawn || s.tried[attempt{m, p.evidence}] || s.pairs[m.From] != nil || s.taken[m.To] || m.From == m.To || p.stored.change == p.wanted.change {
		return
	}
	kept := func(c *change) bool { return c.hasObject() && c.action != plans.Delete && c.action != plans.Replace }
	if !kept(s.first.stored[m.From]) && !kept(s.first.planned[m.To]) || planjson.BlockOf(m.From) == planjson.BlockOf(m.To) {
		s.pairs[m.From] = p
		s.taken[m.To] = true
	}
}

// noteTwin remembers that values cannot tell a stored object from another, unless more of them are still to be known.
func (s *search) noteTwin(stored, wanted *object) {
	if s.twins[stored.address] < len(wanted.facts) && s.waiting(stored, wanted) == 0 {
		s.twins[stored.address] = len(wanted.facts)
	}
}

// isTwin reports whether a fit is the only one just because the other twins have been paired. The last twin of a
// module that was removed would then be given to one that is new.
func (s *search) isTwin(stored, wanted *object) bool {
	return len(wanted.facts) <= s.twins[stored.address]
}

// hidesParent reports whether the wanted object waits on another in an argument under ignore_changes. Once the two are
// paired, no plan would show what the configuration wants there.
func (s *search) hidesParent(stored, wanted *object) bool {
	ignored := s.last.ignored[wanted.block()]
	return ignored != nil && slices.ContainsFunc(s.ids().references(stored, wanted), func(name string) bool {
		return ignored.hides(state.Path{state.StringKey(name)}) && bytes.Contains(s.last.configured[wanted.block()][name], []byte(`"references"`))
	})
}

// waiting counts the arguments of a wanted object that are unknown because of another object. It leaves out those
// that the provider may be computing, such as one that is given a variable that is null.
func (s *search) waiting(stored, wanted *object) int {
	names := s.ids().references(stored, wanted)
	for name, expression := range s.last.configured[planjson.BlockOf(wanted.address)] {
		if hasUnknown(wanted.tree[name]) && !slices.Contains(names, name) && (wanted.exact || namesObject(expression)) {
			names = append(names, name)
		}
	}
	return len(names)
}

func (s *search) identifiers(of func(*change) bool) identifiers {
	ids := identifiers{}
	for _, c := range s.last.changes {
		if of(c) {
			ids.add(c)
		}
	}
	return ids
}

// withdraw removes the pairs that the last plan does not bear out, and reports whether there are any.
func (s *search) withdraw() bool {
	doomed := s.identifiers(func(c *change) bool { return c.action == plans.Delete })
	// The pairs of equal values go last: one may fail only because a wrong try has its parent's place.
	return s.withdrawTries(doomed) || s.withdrawEqual(doomed)
}

func (s *search) withdrawTries(doomed identifiers) bool {
	before := len(s.pairs)
	drop := func(kind evidence, stillSupported func(origin, to state.Address) bool) {
		maps.DeleteFunc(s.pairs, func(origin state.Address, p *pair) bool {
			if p.evidence != kind {
				return false
			}
			if _, holds := s.check(origin, p, doomed); holds && stillSupported(origin, p.to) {
				return false
			}
			s.tried[attempt{Move{origin, p.to}, kind}] = true
			return true
		})
	}
	drop(nearestValues, func(_, _ state.Address) bool { return true })
	modules := s.moduleMoves()
	drop(sameModule, func(origin, to state.Address) bool {
		destination, _ := modules.destination(origin.Module)
		return destination == to.Module
	})
	return len(s.pairs) < before
}

func (s *search) withdrawEqual(doomed identifiers) bool {
	var contested []*object
	for _, p := range s.pairs {
		if p.hadRivals {
			contested = append(contested, p.stored)
		}
	}
	// Copies keep the facts of s.open as they are.
	var rivals []*object
	for _, o := range s.open.wanted {
		if len(contested) > 0 && o.change.action == plans.Create {
			rivals = append(rivals, wantedObject(o.change, s.rules))
		}
	}
	again := match(contested, rivals)
	before := len(s.pairs)
	maps.DeleteFunc(s.pairs, func(origin state.Address, p *pair) bool {
		if p.evidence != equalValues {
			return false
		}
		doubt, holds := s.check(origin, p, doomed)
		// A rival that has stopped waiting, and still fits, is a twin.
		for _, c := range again.classes[p.stored] {
			holds = holds && s.waiting(p.stored, c.wanted[0]) > 0
		}
		if !holds {
			s.withdrawn[Move{origin, p.to}] = doubt
		}
		return !holds
	})
	return len(s.pairs) < before
}

func (s *search) check(origin state.Address, p *pair, doomed identifiers) (doubt Candidate, holds bool) {
	doubt = Candidate{Address: p.to, Differs: []string{}, Unknown: []string{}}
	c := s.last.planned[p.to]
	// Under another provider configuration, such as another region, the object is not found.
	if !c.hasObject() || !c.isDeclared() || s.route.origin(c.stored) != origin {
		return doubt, false
	}
	if c.action != plans.NoOp {
		doubt = s.last.compare(storedObject(c, origin, s.rules), wantedObject(c, s.rules))
		return doubt, len(doubt.Differs)+len(doubt.Unknown) == 0
	}
	// ignore_changes can hide that the object belongs to one that is going away.
	for _, name := range doomed.references(p.stored, p.wanted) {
		if s.last.configured[p.wanted.block()][name] != nil {
			doubt.Unknown = append(doubt.Unknown, name)
		}
	}
	return doubt, len(doubt.Unknown) == 0
}
