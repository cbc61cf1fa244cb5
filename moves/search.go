package moves

import (
	"errors"
	"maps"
	"slices"
	"sync"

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
// A pair is proposed when each fits the other and nothing else, with an unknown value fitting anything. That alone
// could pair a removed object with a new one. So once nothing new appears, each pair must hold in the plan that
// has all the moves, or it is withdrawn for good.
type search struct {
	rules        []ignoreRule
	onlyCommands bool
	first, last  *snapshot
	// pairs is keyed by origin.
	pairs map[state.Address]*pair
	// withdrawn holds why each withdrawn pair does not hold.
	withdrawn map[Move]Candidate
	// route is what last was planned with.
	route route
	// open is the matching of what last leaves unpaired.
	open *matching
	// ids gives the identifiers of every object of last.
	ids func() identifiers
}

type pair struct {
	to state.Address
	// stored and wanted are the two sides as they were matched. A pin has neither.
	stored, wanted *object
	// hadRivals says that other wanted objects fitted too, while they waited on more.
	hadRivals bool
	// refused is set once the engine has refused the pair's moved block.
	refused bool
}

func newSearch(first *snapshot, rules []ignoreRule, pins []Move) (*search, error) {
	s := &search{rules: rules, first: first, last: first, pairs: map[state.Address]*pair{}, withdrawn: map[Move]Candidate{}}
	pinned, err := expandPins(pins, first)
	for origin, to := range pinned {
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

func (s *search) plan(plan planner) error {
	for {
		s.route = s.newRoute()
		next, err := plan(s.route.blocks, s.route.commands)
		var refused *refusedError
		if !errors.As(err, &refused) {
			s.last = next
			return err
		}
		for origin, p := range s.pairs {
			p.refused = p.refused || slices.Contains(refused.blocks, s.block(origin))
		}
	}
}

// propose adds the pairs that the last plan shows, and reports whether there are any.
func (s *search) propose() bool {
	taken := map[state.Address]bool{}
	for _, p := range s.pairs {
		taken[p.to] = true
	}
	var stored, wanted []*object
	for _, c := range s.last.changes {
		// An object that changes in place takes part, since count may have shifted under it.
		inPlace := c.hasObject() && !c.movedByUser() && (c.isReplace() || c.action == "update" && isCounted(c.address))
		if origin := s.route.origin(c.stored); (c.action == "delete" || inPlace) && s.pairs[origin] == nil && s.first.stored[origin] != nil {
			stored = append(stored, storedObject(c, origin, s.rules))
		}
		if (c.action == "create" || inPlace) && !taken[c.address] {
			wanted = append(wanted, s.last.vacancy(c, s.rules))
		}
	}
	s.open = match(stored, wanted)
	s.ids = sync.OnceValue(func() identifiers { return s.identifiers(func(*change) bool { return true }) })
	found := false
	for _, o := range stored {
		to, rivals := s.open.only(o), false
		if to == nil {
			to, rivals = s.open.surest(o, s.waiting), true
		}
		if to != nil && to.change != o.change && s.mayPair(o.address, to.address) {
			s.pairs[o.address], found = &pair{to: to.address, stored: o, wanted: to, hadRivals: rivals}, true
		}
	}
	return found
}

// waiting counts the arguments of a wanted object that are unknown because of another object. It leaves out those
// that the provider may be computing, such as one that is given a variable that is null.
func (s *search) waiting(stored, wanted *object) int {
	names := s.ids().references(stored, wanted)
	for name, expression := range s.last.configured[blockOf(wanted.address)] {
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

// mayPair refuses to disturb an object that the user's plan keeps, except for a shift within one resource block.
func (s *search) mayPair(origin, to state.Address) bool {
	if _, ok := s.withdrawn[Move{origin, to}]; ok || origin == to {
		return false
	}
	kept := func(c *change) bool { return c.hasObject() && c.action != "delete" && !c.isReplace() }
	return !kept(s.first.stored[origin]) && !kept(s.first.planned[to]) || blockOf(origin) == blockOf(to)
}

// withdraw removes the pairs that the last plan does not bear out, and reports whether there are any.
func (s *search) withdraw() bool {
	doomed := s.identifiers(func(c *change) bool { return c.action == "delete" })
	var contested []*object
	for _, p := range s.pairs {
		if p.hadRivals {
			contested = append(contested, p.stored)
		}
	}
	// Copies keep the facts of s.open as they are.
	var rivals []*object
	for _, o := range s.open.wanted {
		if len(contested) > 0 && o.change.action == "create" {
			rivals = append(rivals, wantedObject(o.change, s.rules))
		}
	}
	again, before := match(contested, rivals), len(s.pairs)
	maps.DeleteFunc(s.pairs, func(origin state.Address, p *pair) bool {
		if p.stored == nil {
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
	if c.action != "no-op" {
		doubt = s.last.compare(storedObject(c, origin, s.rules), wantedObject(c, s.rules))
		return doubt, len(doubt.Differs)+len(doubt.Unknown) == 0
	}
	// ignore_changes can hide that the object belongs to one that is going away.
	doubt.Unknown = append(doubt.Unknown, doomed.references(p.stored, p.wanted)...)
	return doubt, len(doubt.Unknown) == 0
}
